/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <fcntl.h>

#include "base/thread.h"
#include "io/buffer.h"
#include "pack/reuse/copy.h"

#define COPY_SIZE MIB(1)
#define RELEASE_STEP MIB(4) /* a multiple of the page cache's largest piece */

typedef struct CopyRange {
        uint64_t from, to, size;
} CopyRange;

struct RangeCopier {
        const Image *image;
        const char *name;
        const PackContext *context;
        ARRAY(CopyRange) ranges;
        bool releases_source;

        /* One half is read into while the other is written. */
        uint8_t *buffer;
        AwaitedRequest writes[2];
        unsigned turn;

        pthread_t thread;
        bool running;
        atomic_bool abandoned;
        Error error;
};

int copier_new(const Image *image, const char *name, const PackContext *context, RangeCopier **ret) {
        RangeCopier *copier = malloc(sizeof(*copier));

        if (!copier)
                return -ENOMEM;

        *copier = (RangeCopier){ .image = image, .name = name, .context = context };
        *ret = copier;
        return 0;
}

RangeCopier *copier_free(RangeCopier *copier) {
        if (!copier)
                return NULL;

        copier->abandoned = true;
        if (copier->running)
                pthread_join(copier->thread, NULL);
        sqfsd_error_done(&copier->error);
        array_done(&copier->ranges);
        free(copier);
        return NULL;
}

int copier_add(RangeCopier *copier, uint64_t from, uint64_t to, uint64_t size) {
        if (copier->ranges.n > 0) {
                CopyRange *last = &copier->ranges.items[copier->ranges.n - 1];

                if (last->from + last->size == from && last->to + last->size == to) {
                        last->size += size;
                        return 0;
                }
        }
        return array_append(&copier->ranges, (CopyRange){ from, to, size });
}

void copier_release_source(RangeCopier *copier) {
        copier->releases_source = true;
}

/* Drops the last whole step of a range that has been read up to `end`, if the `n` bytes before completed it.
 */
static void release_behind(const RangeCopier *copier, const CopyRange *range, uint64_t end, uint64_t n) {
        const ImageInfo *info = image_info(copier->image);
        uint64_t position = info->offset + range->from + end, past = position % RELEASE_STEP;

        if (copier->releases_source && past < n && end >= past + RELEASE_STEP)
                (void) posix_fadvise(info->fd, position - past - RELEASE_STEP, RELEASE_STEP,
                                     POSIX_FADV_DONTNEED);
}

static int copy_range(RangeCopier *copier, const CopyRange *range, Error *error) {
        const PackContext *context = copier->context;
        int r = 0;

        for (uint64_t done = 0, n; r >= 0 && done < range->size && !copier->abandoned; done += n) {
                /* Aligned writes let the page cache take its largest pieces. */
                n = MIN(range->size - done,
                        COPY_SIZE - (context->image->base + range->to + done) % COPY_SIZE);

                unsigned half = copier->turn++ % 2;
                uint8_t *bytes = copier->buffer + half * COPY_SIZE;

                r = io_await(&copier->writes[half], error);
                if (r < 0)
                        return r;

                r = image_read_stored(copier->image, range->from + done, bytes, n, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", copier->name);

                io_start_write(&copier->writes[half], context->image, range->to + done, bytes, n);
                release_behind(copier, range, done + n, n);
                r = report_check_canceled(context->report, error);
        }
        report_add_figure(context->report, "copied_bytes", range->size);
        return r;
}

static void *copy_all(void *userdata) {
        RangeCopier *copier = userdata;

        copier->buffer = io_buffer_new(2 * COPY_SIZE);
        int r = copier->buffer ? 0 : error_oom(&copier->error);

        for (size_t i = 0; r >= 0 && i < copier->ranges.n; i++)
                r = copy_range(copier, &copier->ranges.items[i], &copier->error);
        for (size_t i = 0; i < ELEMENTSOF(copier->writes); i++)
                (void) io_await(&copier->writes[i], copier->error.code ? NULL : &copier->error);
        free(TAKE_PTR(copier->buffer));
        return NULL;
}

void copier_start(RangeCopier *copier) {
        copier->running = !work_queue_is_serial(copier->context->queue) &&
                          thread_start(&copier->thread, copy_all, copier) == 0;
}

int copier_finish(RangeCopier *copier, Error *error) {
        if (TAKE_VALUE(copier->running, false))
                pthread_join(copier->thread, NULL);
        else
                copy_all(copier);
        return error_move(error, &copier->error);
}
