/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A program that reads a tree waits for each file in turn. Read-ahead takes the codec out of that wait, by
 * expanding the next blocks on other cores.
 *
 * Each read is matched to one of a few streams, one for each program that reads in order, or else starts a
 * new stream in place of the one that has been idle longest. read-stream.h explains what a stream predicts.
 * Prefetch threads serve the streams in turn.
 *
 * Invariants:
 * - One mutex guards all streams. It is never held while file content is expanded.
 * - Nothing here calls into the kernel's side of the mount; sqfsd-design(7) says why.
 * - All of this is a hint. Failures are ignored, and the real read reports any damage. */

#include <sched.h>

#include "base/thread.h"
#include "mount/read-ahead.h"
#include "mount/read-stream.h"

#define STREAMS_MAX 16
#define THREADS_MAX 4

typedef struct TrackedStream {
        ReadStream stream;
        uint64_t last_read; /* the value of `n_reads` at its latest read */
} TrackedStream;

struct ReadAhead {
        Image *image;
        pthread_t threads[THREADS_MAX];
        size_t n_threads;

        pthread_mutex_t mutex; /* for all below */
        pthread_cond_t work;
        bool halted;
        TrackedStream streams[STREAMS_MAX];
        size_t turn; /* the stream to serve next */
        uint64_t n_reads;
};

/* Returns false once halted. Streams take turns. */
static bool wait_for_range(ReadAhead *ahead, ReadRange *ret) {
        LOCK_SCOPE(&ahead->mutex);

        for (; !ahead->halted; pthread_cond_wait(&ahead->work, &ahead->mutex))
                for (size_t i = 0; i < STREAMS_MAX; i++)
                        if (read_stream_take(&ahead->streams[ahead->turn++ % STREAMS_MAX].stream, ret))
                                return true;
        return false;
}

static void *prefetch_thread_run(void *argument) {
        ReadAhead *ahead = argument;
        char byte;

        /* The threads that a program is waiting for go first. */
        (void) pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){});

        /* Reading one byte brings its whole block into the cache. */
        for (ReadRange range; wait_for_range(ahead, &range);)
                (void) image_read(ahead->image, &range.file, range.offset, &byte, 1, NULL);
        return NULL;
}

static size_t count_cpus(void) {
        cpu_set_t allowed;

        return sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

int read_ahead_new(Image *image, ReadAhead **ret) {
        _cleanup_(read_ahead_freep) ReadAhead *ahead = malloc(sizeof(*ahead));

        if (!ahead)
                return -ENOMEM;
        *ahead = (ReadAhead){
                .image = image,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .work = PTHREAD_COND_INITIALIZER,
        };

        /* With this, a read of a block that a thread is expanding waits for it instead of doing the same. */
        image_cache_whole_blocks(image);

        for (size_t n = MIN(count_cpus(), THREADS_MAX); ahead->n_threads < n; ahead->n_threads++) {
                int r = thread_start(&ahead->threads[ahead->n_threads], prefetch_thread_run, ahead);
                if (r < 0)
                        return r;
        }

        *ret = TAKE_PTR(ahead);
        return 0;
}

ReadAhead *read_ahead_free(ReadAhead *ahead) {
        if (!ahead)
                return NULL;

        pthread_mutex_lock(&ahead->mutex);
        ahead->halted = true;
        pthread_cond_broadcast(&ahead->work);
        pthread_mutex_unlock(&ahead->mutex);

        for (size_t i = 0; i < ahead->n_threads; i++)
                pthread_join(ahead->threads[i], NULL);
        free(ahead);
        return NULL;
}

/* The stream that expects a read; of several, the one with the largest window. */
static TrackedStream *find_stream(ReadAhead *ahead, const ReadRange *read) {
        TrackedStream *found = NULL;

        for (TrackedStream *tracked = ahead->streams; tracked < ahead->streams + STREAMS_MAX; tracked++)
                if (read_stream_expects(&tracked->stream, read) &&
                    (!found || tracked->stream.window > found->stream.window))
                        found = tracked;
        return found;
}

static TrackedStream *least_recent_stream(ReadAhead *ahead) {
        TrackedStream *oldest = ahead->streams;

        for (TrackedStream *tracked = ahead->streams; tracked < ahead->streams + STREAMS_MAX; tracked++)
                if (tracked->last_read < oldest->last_read)
                        oldest = tracked;
        return oldest;
}

void read_ahead_note(ReadAhead *ahead, const ImageInode *file, uint64_t offset, size_t size) {
        const ReadRange read = { *file, offset, size };
        LOCK_SCOPE(&ahead->mutex);
        TrackedStream *tracked = find_stream(ahead, &read);

        if (!tracked) {
                tracked = least_recent_stream(ahead);
                read_stream_start(&tracked->stream, ahead->image, &read);
        } else if (read_stream_follow(&tracked->stream, &read))
                pthread_cond_broadcast(&ahead->work);
        tracked->last_read = ++ahead->n_reads;
}
