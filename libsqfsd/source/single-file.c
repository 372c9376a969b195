/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <poll.h>

#include "base/temporary.h"
#include "io/io.h"
#include "source/internal.h"
#include "source/single-file.h"
#include "tree/host-file.h"

#define PIPE_READ_SIZE KIB(64)

typedef struct SingleFile {
        SourceInput input;
        HostFileContent content;
        int spool_fd;
} SingleFile;

static void single_file_free(SourceInput *input) {
        SingleFile *file = CONTAINER_OF(input, SingleFile, input);

        safe_close(file->spool_fd);
        free(file);
}

static int
spool_pipe(SingleFile *file, int fd, const char *name, Report *report, uint64_t *size, Error *error) {
        uint8_t bytes[PIPE_READ_SIZE];

        file->spool_fd = temporary_open_scratch(NULL);
        if (file->spool_fd < 0)
                return error_set_errno(error, file->spool_fd,
                                       "cannot make a temporary copy ($TMPDIR says where)");
        file->content = host_file_content(file->spool_fd, name, NULL);

        IoFile spool = { .fd = file->spool_fd, .name = "a temporary copy ($TMPDIR says where)" };
        for (;;) {
                int r = report_poll(report, fd, POLLIN, error);
                if (r < 0)
                        return r;

                ssize_t n = read(fd, bytes, sizeof(bytes));
                if (n == 0)
                        return 0;
                if (n < 0 && (errno == EINTR || errno == EAGAIN))
                        continue;

                r = n < 0 ? host_file_error(-errno, name, error) : io_write(&spool, *size, bytes, n, error);
                if (r < 0)
                        return r;
                *size += n;
        }
}

static int check_empty(ContentProvider *provider,
                       _unused_ ContentHandle *handle,
                       _unused_ const Inode *inode,
                       Error *error) {
        const HostFileContent *content = CONTAINER_OF(provider, HostFileContent, provider);

        int r = host_file_check_empty(content->fd);
        return r < 0 ? host_file_error(r, content->name, error) : 0;
}

int source_add_file(
        Source *source, int fd, const char *name, const struct stat *status, Inode **ret, Error *error) {
        int r;

        if (!S_ISREG(status->st_mode) && !S_ISFIFO(status->st_mode))
                return error_set(error, -EINVAL,
                                 "it is no regular file, directory or pipe; --manifest makes other entries");

        Inode *inode = tree_new_inode(source->tree, S_IFREG | 0644);
        SingleFile *file = inode ? malloc(sizeof(*file)) : NULL;
        if (!file)
                return error_oom(error);

        *file = (SingleFile){ { .free = single_file_free }, host_file_content(fd, name, status), -EBADF };
        r = source_adopt(source, &file->input, name, error);
        if (r < 0)
                return r;

        if (S_ISFIFO(status->st_mode))
                r = spool_pipe(file, fd, name, source->report, &inode->file.size, error);
        else {
                inode->mode = status->st_mode;
                inode->mtime = status->st_mtime;
                inode->file.size = status->st_size;
                inode->file.content.has_holes = source_trusts_holes(source, status);
                file->content.provider.check_empty = check_empty;
        }
        if (r < 0)
                return r;

        inode->file.content.provider = &file->content.provider;
        *ret = inode;
        return 0;
}
