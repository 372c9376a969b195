/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the input as a tar in each way that a job can: from a file, from a pipe, and through a spool as an
 * overlay is. All must give the same tree and content, or all an error. So must the ways to read it as a
 * layer on top of itself.
 *
 * The last byte is not part of the tar, but holds the flags below. */

#include <fcntl.h>

#include "base/hashmap.h"
#include "edit/flatten.h"
#include "scratch.h"
#include "source/source.h"
#include "tar/header.h"

enum {
        IGNORE_ZEROS = 1 << 0,
        WITH_EXCLUDE = 1 << 1,
        KEEP_CHECKSUMS = 1 << 2, /* otherwise they are mended, or hardly a mutation would get past them */
};

typedef enum TarUse {
        AS_STREAM,
        AS_WHOLE,
        AS_LAYER,
} TarUse;

/* The whole input must fit into a pipe, since nothing reads while it is written. */
#define INPUT_MAX KIB(60)

/* A few bytes can describe a huge sparse file, so only this much of each file's data is compared. */
#define READ_SIZE KIB(4)
#define READS_MAX 32

#define BLOCK_SIZE KIB(4)

static void add_to_digest(uint64_t *digest, const void *bytes, size_t size) {
        *digest = hash_bytes(bytes, size, *digest);
}

/* Leaves a digest of the content in `inode->reference`, which only the table writer would use. Runs of zeros
 * are left out, since only some providers know them as holes. */
static int read_content(Inode *inode, Error *error) {
        static const uint8_t zeros[READ_SIZE];
        ContentProvider *provider = inode->file.content.provider;
        ContentHandle handle = { .inode = inode, .fd = -EBADF };
        uint64_t offset = 0, size = inode->file.size;
        uint8_t bytes[READ_SIZE];

        int r = provider->open ? provider->open(provider, &handle, error) : 0;
        if (r < 0)
                return r;

        for (unsigned n_reads = 0; r >= 0 && offset < size && n_reads < READS_MAX; offset += READ_SIZE) {
                if (inode->file.content.has_holes) {
                        uint64_t data;

                        r = provider->find_data(provider, &handle, offset, &data, error);
                        if (r < 0 || data == size)
                                break;
                        fuzz_require(data >= offset && data < size);
                        offset = data - data % READ_SIZE;
                }

                size_t n = MIN(size - offset, READ_SIZE);
                r = provider->read(provider, &handle, offset, bytes, n, error);
                if (r >= 0 && memcmp(bytes, zeros, n) != 0) {
                        add_to_digest(&inode->reference, &offset, sizeof(offset));
                        add_to_digest(&inode->reference, bytes, n);
                        n_reads++;
                }
        }

        int closed = provider->close ? provider->close(provider, &handle, error) : 0;
        return r < 0 ? r : closed;
}

static int digest_node(Node *node, void *digest, _unused_ Error *error) {
        const Inode *inode = node->inode;
        const uint64_t fields[] = {
                inode->mode,
                inode->uid,
                inode->gid,
                inode->n_links,
                inode->mtime,
                inode->reference,
                S_ISREG(inode->mode) ? inode->file.size : 0,
        };

        fuzz_require(!node->parent || (*node->name && !strchr(node->name, '/') &&
                                       strcmp(node->name, ".") != 0 && strcmp(node->name, "..") != 0));
        add_to_digest(digest, node->name, strlen(node->name));
        add_to_digest(digest, fields, sizeof(fields));
        if (S_ISLNK(inode->mode))
                add_to_digest(digest, inode->target, strlen(inode->target));

        for (uint32_t i = 0; inode->xattrs && i < inode->xattrs->n; i++) {
                const Xattr *xattr = &inode->xattrs->items[i];

                add_to_digest(digest, xattr->name, strlen(xattr->name));
                add_to_digest(digest, xattr->value, xattr->size);
        }
        return 0;
}

/* Takes the descriptors, of which only a layer has two. Returns 1 and a digest of the tree, 0 if the tar is
 * refused, or -EFBIG if a file is too large for the image or for the spool's file system. */
static int read_tar(int fd, int upper_fd, TarUse use, uint8_t flags, uint64_t *ret) {
        _cleanup_close_ int owned_fd = fd, owned_upper_fd = upper_fd;
        _cleanup_(report_freep) Report *report = NULL;
        _cleanup_(tree_freep) Tree *tree = NULL;
        _cleanup_(source_freep) Source *source = NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        SourceSettings settings = SOURCE_SETTINGS_NONE;
        Inode *inode;

        settings.block_size = BLOCK_SIZE;
        settings.ignore_zeros = flags & IGNORE_ZEROS;
        if (flags & WITH_EXCLUDE)
                fuzz_require(glob_set_add_exclude(&settings.exclude, "**/a*", NULL) >= 0);
        fuzz_require(report_new(false, &report) >= 0 && tree_new(&tree) >= 0);
        fuzz_require(source_new(tree, &settings, report, &source, NULL) >= 0);

        const TarInput layers[] = { { owned_fd, "input" }, { owned_upper_fd, "upper" } };
        int r = use == AS_LAYER   ? flatten_layers(source, tree, layers, ELEMENTSOF(layers), &error)
                : use == AS_WHOLE ? source_add_tar(source, tree_root(tree), owned_fd, "input", &error)
                                  : source_stream_tar(source, owned_fd, "input", &error);
        if (r >= 0 && use != AS_STREAM)
                r = source_finish(source, &error);
        while (r >= 0 && (r = source_next(source, &inode, &error)) > 0)
                r = read_content(inode, &error);

        fuzz_require(r == error.code && (r == 0 || error.message));
        if (r < 0)
                return r == -EFBIG ? r : 0;

        *ret = 0;
        fuzz_require(tree_walk(tree_root(tree), digest_node, ret, NULL) >= 0);
        return 1;
}

static int pipe_with(const uint8_t *data, size_t size) {
        int ends[2];

        fuzz_require(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);
        fuzz_require(write(ends[1], data, size) == (ssize_t) size);
        safe_close(ends[1]);
        return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static uint8_t tar[INPUT_MAX];
        uint64_t from_file = 0, from_pipe = 0, from_spool = 0;

        if (size == 0 || size > INPUT_MAX)
                return 0;
        scratch_prepare();

        uint8_t flags = data[--size];
        memcpy(tar, data, size);
        for (size_t i = 0; !(flags & KEEP_CHECKSUMS) && i + TAR_BLOCK <= size; i += TAR_BLOCK) {
                TarHeader *header = (TarHeader *) (tar + i);

                if (header->magic[0] == 'u')
                        tar_header_set_checksum(header);
        }

        int file = read_tar(fuzz_file(tar, size), -EBADF, AS_STREAM, flags, &from_file);
        int piped = read_tar(pipe_with(tar, size), -EBADF, AS_STREAM, flags, &from_pipe);
        fuzz_require((file > 0) == (piped > 0) && from_file == from_pipe);

        /* An overlay's files are only measured once all of it is read, when a later one may have replaced
         * them.
         */
        int spooled = read_tar(pipe_with(tar, size), -EBADF, AS_WHOLE, flags, &from_spool);
        fuzz_require(piped == -EFBIG || spooled == -EFBIG || (spooled == piped && from_spool == from_pipe));

        file = read_tar(fuzz_file(tar, size), fuzz_file(tar, size), AS_LAYER, flags, &from_file);
        piped = read_tar(pipe_with(tar, size), pipe_with(tar, size), AS_LAYER, flags, &from_pipe);
        fuzz_require(file == -EFBIG || piped == -EFBIG ||
                     (file == piped && (file == 0 || from_file == from_pipe)));
        return 0;
}
