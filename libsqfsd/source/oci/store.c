/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "source/digest-check.h"
#include "source/internal.h"
#include "source/oci/store.h"
#include "tree/host-file.h"
#include "tree/path.h"

#define BLOB_PATH_MAX (sizeof("blobs/") + DIGEST_TEXT_MAX)

struct OciStore {
        SourceInput input;
        int fd;
        const char *name;

        /* The members of an archive. A compressed or piped one has been copied to a temporary file. */
        Tree *members;
        Source *archive;

        ARRAY(int) fds;
        ARRAY(JsonDocument *) documents;
        uint64_t json_bytes;
        Arena texts;
};

static void free_store(SourceInput *input) {
        OciStore *store = CONTAINER_OF(input, OciStore, input);

        for (size_t i = 0; i < store->fds.n; i++)
                safe_close(store->fds.items[i]);
        for (size_t i = 0; i < store->documents.n; i++)
                json_document_free(store->documents.items[i]);
        array_done(&store->fds);
        array_done(&store->documents);
        arena_done(&store->texts);
        source_free(store->archive);
        tree_free(store->members);
        free(store);
}

/* The archive gets a source of its own, as the job's excludes and other settings are not meant for it. */
static int read_archive(OciStore *store, const Source *source, Error *error) {
        SourceSettings settings = SOURCE_SETTINGS_NONE;

        settings.edits.xattrs = (XattrFilter){ true };
        settings.ignore_zeros = source->settings.ignore_zeros;
        if (tree_new(&store->members) < 0)
                return error_oom(error);

        int r = source_new(store->members, &settings, source->report, &store->archive, error);
        return r < 0 ? r
                     : source_add_tar(store->archive, tree_root(store->members), store->fd, store->name,
                                      error);
}

int oci_store_new(Source *source, int fd, const char *name, OciStore **ret, Error *error) {
        struct stat status;

        if (fstat(fd, &status) < 0)
                return host_file_error(-errno, name, error);

        OciStore *store = *ret = malloc(sizeof(*store));
        if (!store)
                return error_oom(error);

        *store = (OciStore){ { free_store }, fd, name };
        int r = source_adopt(source, &store->input, name, error);
        return r < 0 || S_ISDIR(status.st_mode) ? r : read_archive(store, source, error);
}

const char *oci_store_name(const OciStore *store) {
        return store->name;
}

const char *oci_store_format(OciStore *store, const char *format, ...) {
        _cleanup_free_ char *text = NULL;
        va_list arguments;

        va_start(arguments, format);
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (length < 0)
                return text = NULL;
        return arena_copy(&store->texts, text, length);
}

/* These two return -EINVAL for what is no regular file. */
static int open_member(const OciStore *store, const char *path, TarInput *file) {
        Node *node;

        if (tree_lookup(store->members, tree_root(store->members), path, PATH_FOLLOW | PATH_FOLLOW_LAST,
                        &node, NULL) < 0)
                return -ENOENT;
        if (!S_ISREG(node->inode->mode))
                return -EINVAL;

        const Content *content = &node->inode->file.content;
        file->fd = content->provider ? CONTAINER_OF(content->provider, HostFileContent, provider)->fd
                                     : store->fd;
        file->start = content->offset;
        file->size = node->inode->file.size;
        return 0;
}

static bool has_name(const OciStore *store, const char *path) {
        return fstatat(store->fd, path, &(struct stat){}, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

/* Symlinks are followed, since build systems make layouts out of them. Where they lead does not matter, as
 * only bytes with the right digest are used. An absolute one starts at the daemon's root, which a service's
 * sandbox makes differ from the client's. */
static int open_file(OciStore *store, const char *path, TarInput *file) {
        struct stat status;

        if (fstatat(store->fd, path, &status, 0) < 0)
                return -errno;
        if (!S_ISREG(status.st_mode))
                return -EINVAL;
        if (array_reserve(&store->fds, 1) < 0)
                return -ENOMEM;

        file->fd = openat(store->fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (file->fd < 0)
                return -errno;

        store->fds.items[store->fds.n++] = file->fd;
        file->size = status.st_size;
        return 0;
}

int oci_store_open_path(OciStore *store, const char *path, TarInput *ret, Error *error) {
        TarInput file = { .name = oci_store_format(store, "%s: %s", store->name, path), .is_blob = true };
        _cleanup_free_ char *normal = strdup(path);

        if (!file.name || !normal)
                return error_oom(error);
        if (!path_normalize(normal))
                return error_set(error, -EBADMSG, "%s leads out of the image", file.name);

        int r = store->members ? open_member(store, normal, &file) : open_file(store, normal, &file);
        if (r == -ENOENT && !store->members && has_name(store, normal))
                return error_set(error, -ENOLINK,
                                 "%s is a symlink to what is missing, or hidden from the daemon; "
                                 "for the latter, use --private",
                                 file.name);
        if (r == -ENOENT)
                return error_set(error, r, "%s is missing", file.name);
        if (r == -EINVAL)
                return error_set(error, -EBADMSG, "%s is not a regular file", file.name);
        if (r < 0)
                return host_file_error(r, file.name, error);

        *ret = file;
        return 0;
}

static const char *blob_path(const OciDescriptor *descriptor, char ret[BLOB_PATH_MAX]) {
        assert(digest_text_is_valid(descriptor->digest));

        (void) snprintf(ret, BLOB_PATH_MAX, "blobs/%s", descriptor->digest);
        *strchr(ret, ':') = '/';
        return ret;
}

int oci_store_open_blob(OciStore *store, const OciDescriptor *descriptor, TarInput *ret, Error *error) {
        char path[BLOB_PATH_MAX];

        int r = oci_store_open_path(store, blob_path(descriptor, path), ret, error);
        if (r < 0)
                return r;
        if (ret->size != descriptor->size)
                return error_set(error, -EBADMSG,
                                 "%s is damaged: it has %" PRIu64 " bytes, where the image says %" PRIu64,
                                 ret->name, ret->size, descriptor->size);

        ret->digest = descriptor->digest;
        return 0;
}

bool oci_store_has_blob(OciStore *store, const OciDescriptor *descriptor) {
        char path[BLOB_PATH_MAX];

        blob_path(descriptor, path);
        if (store->members)
                return open_member(store, path, &(TarInput){}) != -ENOENT;
        return has_name(store, path);
}

static int read_checked(const TarInput *file, void *bytes, Error *error) {
        DigestCheck check;

        int r = host_file_read(file->fd, file->start, bytes, file->size);
        if (r < 0)
                return host_file_error(r, file->name, error);

        r = digest_check_begin(&check, file->digest, error);
        if (r < 0)
                return r;

        digest_check_add(&check, bytes, file->size);
        r = digest_check_finish(&check, "its digest", error);
        return r < 0 ? error_prefix(error, r, "%s is damaged", file->name) : 0;
}

int oci_store_parse(OciStore *store, const TarInput *file, JsonValue *ret, Error *error) {
        JsonDocument *document;

        if (file->size > LIMIT_JSON)
                return error_set(error, -EFBIG, "%s has %" PRIu64 " bytes, and the limit for JSON is %d",
                                 file->name, file->size, LIMIT_JSON);

        store->json_bytes += file->size;
        if (store->json_bytes > LIMIT_JSON_TOTAL)
                return error_set(error, -EFBIG,
                                 "%s: its indexes and manifests are past the limit of %d bytes of JSON",
                                 store->name, LIMIT_JSON_TOTAL);

        _cleanup_free_ char *text = malloc(file->size + 1);
        if (!text || array_reserve(&store->documents, 1) < 0)
                return error_oom(error);

        int r = read_checked(file, text, error);
        if (r < 0)
                return r;

        r = json_document_parse(text, file->size, &document, error);
        if (r < 0)
                return error_prefix(error, r, "%s", file->name);

        store->documents.items[store->documents.n++] = document;
        *ret = json_root(document);
        return 0;
}

int oci_descriptor_parse(JsonValue value, const char *where, OciDescriptor *ret, Error *error) {
        const char *digest = json_text(json_member(value, "digest"));
        int64_t size = json_count(json_member(value, "size"));

        if (!digest || size < 0)
                return error_set(error, -EBADMSG, "%s: its JSON names a blob without a valid digest or size",
                                 where);
        if (!digest_text_is_valid(digest))
                return error_set(error, -EBADMSG,
                                 "%s names a blob '%.200s', which is no digest of SHA-256 or SHA-512", where,
                                 digest);

        *ret = (OciDescriptor){ digest, size };
        return 0;
}
