/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "source/overlay-file.h"
#include "io/io.h"

typedef struct OpenFile {
        ContentProvider provider;
        IoFile file;
        struct stat status;
} OpenFile;

static bool times_equal(struct timespec a, struct timespec b) {
        return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

int open_file_check_unchanged(int fd, const char *name, const struct stat *before, Error *error) {
        struct stat now;

        if (fstat(fd, &now) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);
        if (now.st_size != before->st_size || !times_equal(now.st_mtim, before->st_mtim) ||
            !times_equal(now.st_ctim, before->st_ctim))
                return error_set(error, -ESTALE, "%s changed while it was read; run the job again", name);
        return 0;
}

static int file_close(ContentProvider *provider, _unused_ ContentHandle *handle, Error *error) {
        const OpenFile *open = CONTAINER_OF(provider, OpenFile, provider);

        return open_file_check_unchanged(open->file.fd, open->file.name, &open->status, error);
}

static int file_read(ContentProvider *provider,
                     _unused_ ContentHandle *handle,
                     uint64_t offset,
                     void *bytes,
                     size_t size,
                     Error *error) {
        return io_read(&CONTAINER_OF(provider, OpenFile, provider)->file, offset, bytes, size, error);
}

int open_file_inode(Tree *tree, int fd, const char *name, Inode **ret, Error *error) {
        OpenFile *open = arena_alloc(tree_arena(tree), sizeof(*open));
        Inode *inode = tree_new_inode(tree, S_IFREG);

        if (!open || !inode)
                return error_oom(error);

        open->provider = (ContentProvider){ .read = file_read, .close = file_close };
        open->file = (IoFile){ .fd = fd, .name = name };
        if (fstat(fd, &open->status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);
        if (!S_ISREG(open->status.st_mode))
                return error_set(
                        error, -EINVAL,
                        "it is neither a regular file nor a directory; --manifest makes other entries");

        inode->mode = open->status.st_mode;
        inode->mtime = open->status.st_mtime;
        inode->file.size = open->status.st_size;
        inode->file.content.provider = inode->file.size > 0 ? &open->provider : NULL;
        *ret = inode;
        return 0;
}
