/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/temporary.h"
#include "io/buffer.h"
#include "io/spool.h"

#define COPY_CHUNK MIB(1)

/* True of ramfs, which an initramfs may be, of a tmpfs with size=0, and of a memfd. */
static bool is_in_unlimited_memory(int fd) {
        struct statfs info;

        return fstatfs(fd, &info) >= 0 && info.f_blocks == 0 &&
               ((uint32_t) info.f_type == TMPFS_MAGIC || (uint32_t) info.f_type == RAMFS_MAGIC);
}

int output_spool_open(OutputSpool *spool, const char *output_name, Error *error) {
        const char *place = NULL;

        spool->buffer = io_buffer_new(COPY_CHUNK);
        if (!spool->buffer)
                return error_oom(error);

        spool->fd = temporary_open_scratch(&place);
        if (spool->fd < 0) {
                place = "memory";
                spool->fd = memfd_create("sqfsd-image", MFD_CLOEXEC);
        }
        if (spool->fd < 0)
                return error_set_errno(error, -errno, "cannot create a temporary file for %s", output_name);
        spool->in_memory = is_in_unlimited_memory(spool->fd);

        if (asprintf(&spool->name, "the temporary copy of %s in %s ($TMPDIR moves it)", output_name, place) <
            0)
                return spool->name = NULL, error_oom(error);
        return 0;
}

void output_spool_done(OutputSpool *spool) {
        safe_close(spool->fd);
        free(spool->name);
        free(spool->buffer);
        *spool = OUTPUT_SPOOL_NONE;
}

/* To `stream`, or else to `file`. */
static int copy(const OutputSpool *spool,
                uint64_t start,
                uint64_t end,
                const IoFile *file,
                OutputStream *stream,
                Error *error) {
        IoFile from = { .fd = spool->fd, .name = spool->name };

        for (uint64_t offset = start; offset < end; offset += COPY_CHUNK) {
                size_t size = MIN(end - offset, COPY_CHUNK);

                int r = io_read(&from, offset, spool->buffer, size, error);
                if (r >= 0)
                        r = stream ? stream_write(stream, spool->buffer, size, error)
                                   : io_write(file, offset, spool->buffer, size, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int output_spool_copy(
        const OutputSpool *spool, uint64_t start, uint64_t end, const IoFile *to, Error *error) {
        return copy(spool, start, end, to, NULL, error);
}

int output_spool_send(const OutputSpool *spool, uint64_t size, OutputStream *to, Error *error) {
        return copy(spool, 0, size, NULL, to, error);
}
