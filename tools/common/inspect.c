/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "common/inspect.h"
#include "wrapper/open.h"

#define PIECE_SIZE BLOCK_SIZE_MAX

int inspect_open(const Command *command, const char *name, Image **ret, Error *error) {
        if (strcmp(name, "-") == 0)
                return image_open_within(STDIN_FILENO, "standard input", command->options.offset, NULL, ret,
                                         error);

        /* Opening a FIFO would wait for a writer, only to have the reader refuse it. */
        _cleanup_close_ int fd = open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);
        return image_open_within(fd, name, command->options.offset, NULL, ret, error);
}

int inspect_write_content(Image *image, const ImageInode *file, FILE *out, Error *error) {
        _cleanup_free_ void *buffer = malloc(PIECE_SIZE);
        if (!buffer)
                return error_oom(error);

        for (uint64_t offset = 0; offset < file->size; offset += PIECE_SIZE) {
                int64_t n = image_read(image, file, offset, buffer, PIECE_SIZE, error);
                if (n < 0)
                        return n;
                if (fwrite(buffer, 1, n, out) != (size_t) n)
                        return error_set_errno(error, -errno, "cannot write its content");
        }
        return 0;
}

const char *inode_type_name(InodeType type) {
        static const char *const names[] = {
                [INODE_DIRECTORY] = "directory",     [INODE_FILE] = "file",
                [INODE_SYMLINK] = "symlink",         [INODE_BLOCK_DEVICE] = "block-device",
                [INODE_CHAR_DEVICE] = "char-device", [INODE_FIFO] = "fifo",
                [INODE_SOCKET] = "socket",
        };

        return names[type];
}

void print_inode_mode(FILE *stream, const ImageInode *inode) {
        char text[] = "?rwxrwxrwx";

        text[0] = "?d-lbcps"[inode->type];
        for (int i = 0; i < 9; i++)
                if (!(inode->permissions & (S_IRUSR >> i)))
                        text[1 + i] = '-';
        for (int i = 0; i < 3; i++)
                if (inode->permissions & (S_ISUID >> i))
                        text[3 + 3 * i] = (text[3 + 3 * i] == 'x' ? "sst" : "SST")[i];
        fputs(text, stream);
}

const char *format_time(char buffer[TIME_TEXT_MAX], uint32_t seconds) {
        struct tm parts;

        if (!localtime_r(&(time_t){ seconds }, &parts) ||
            strftime(buffer, TIME_TEXT_MAX, "%F %T", &parts) == 0)
                snprintf(buffer, TIME_TEXT_MAX, "@%" PRIu32, seconds);
        return buffer;
}

static int compare_xattrs(const void *a, const void *b) {
        return strcmp(((const Xattr *) a)->name, ((const Xattr *) b)->name);
}

static int read_xattrs(InodeDetails *details, Image *image, Error *error) {
        XattrCursor cursor;
        ImageXattr found;

        int r = image_xattrs_begin(image, &details->inode, &cursor, error);
        while (r >= 0 && (r = image_xattrs_next(image, &cursor, &found, error)) > 0) {
                const Xattr xattr = {
                        .name = arena_copy(&details->arena, found.name, strlen(found.name)),
                        .value = (uint8_t *) arena_copy(&details->arena, found.value, found.size),
                        .size = found.size,
                };
                if (!xattr.name || !xattr.value || array_append(&details->xattrs, xattr) < 0)
                        return error_oom(error);
        }

        if (details->xattrs.n > 1)
                qsort(details->xattrs.items, details->xattrs.n, sizeof(Xattr), compare_xattrs);
        return r;
}

static int read_target(InodeDetails *details, Image *image, Error *error) {
        char target[LIMIT_SYMLINK + 1];

        int r = image_read_link(image, &details->inode, target, error);
        if (r < 0)
                return r;

        details->target = arena_copy(&details->arena, target, strlen(target));
        return details->target ? 0 : error_oom(error);
}

int details_read(InodeDetails *details, Image *image, const WalkEntry *entry, Error *error) {
        details->inode = entry->inode;

        int r = read_xattrs(details, image, error);
        if (r >= 0 && entry->inode.type == INODE_SYMLINK)
                r = read_target(details, image, error);
        return r < 0 ? image_prefix_path(error, r, entry->path) : 0;
}

void details_done(InodeDetails *details) {
        array_done(&details->xattrs);
        arena_done(&details->arena);
}

void details_write_json(const InodeDetails *details, Json *json) {
        const ImageInode *inode = &details->inode;

        json_string(json, "type", inode_type_name(inode->type));
        json_unsigned(json, "mode", inode->permissions);
        json_unsigned(json, "uid", inode->uid);
        json_unsigned(json, "gid", inode->gid);
        json_unsigned(json, "mtime", inode->mtime);
        json_unsigned(json, "size", inode->size);
        json_unsigned(json, "inode", inode->number);
        json_unsigned(json, "links", inode->n_links);

        if (details->target)
                json_string(json, "target", details->target);
        if (inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE) {
                json_unsigned(json, "major", inode->device_major);
                json_unsigned(json, "minor", inode->device_minor);
        }

        json_begin_array(json, "xattrs");
        for (size_t i = 0; i < details->xattrs.n; i++) {
                const Xattr *xattr = &details->xattrs.items[i];

                json_begin_object(json, NULL);
                json_string(json, "name", xattr->name);
                json_bytes(json, "value", xattr->value, xattr->size);
                json_end(json);
        }
        json_end(json);
}

int hard_link_names_add(HardLinkNames *names, const WalkEntry *entry, const char **ret) {
        *ret = NULL;
        if (entry->inode.type == INODE_DIRECTORY || entry->inode.n_links < 2)
                return 0;

        *ret = VALUE_TO_PTR(hashmap_get(&names->by_reference, entry->inode.reference));
        if (*ret)
                return 0;

        char *path = arena_copy(&names->arena, entry->path, entry->path_size);
        return path ? hashmap_add(&names->by_reference, entry->inode.reference, PTR_TO_VALUE(path))
                    : -ENOMEM;
}

void hard_link_names_done(HardLinkNames *names) {
        hashmap_done(&names->by_reference);
        arena_done(&names->arena);
}

void print_path(FILE *stream, const char *path) {
        fputc('/', stream);
        print_name(stream, path);
}

int json_path(Json *json, const char *key, const char *path, Error *error) {
        _cleanup_free_ char *absolute = malloc(strlen(path) + sizeof("/"));
        if (!absolute)
                return error_oom(error);

        stpcpy(stpcpy(absolute, "/"), path);
        json_string(json, key, absolute);
        return 0;
}
