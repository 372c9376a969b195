/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reading a tree through FUSE costs one round trip for each small file, which outweighs the codec.
 * Read-ahead saves the trips by pushing the next files into the kernel's page cache before they are asked
 * for.
 *
 * Each read is matched to one of a few streams, one for each program that reads in order, or else starts a
 * new stream in place of the one that has been idle longest. read-stream.h explains what a stream predicts,
 * and its marker. Prefetch threads serve the streams in turn: take a range, expand it, and store it if the
 * stream allows. A range that may not be stored has still warmed the reader's block cache.
 *
 * Invariants:
 * - One mutex guards all streams. It is never held while file content is expanded or stored.
 * - A stream can be replaced while a thread works for it. The thread sees that by the generation,
 *   and drops its result.
 * - A read that reaches a marker waits for that stream's stores, so that the program does not run into them.
 * - All of this is a hint. A failure only pauses the stream, and the real read reports any damage. */

#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"
#include "mount/read-ahead.h"
#include "mount/read-stream.h"

#define STREAMS_MAX 16
#define THREADS_MAX 4
#define MARKER_WAIT_NSEC MSEC(100) /* see wait_for_stores() */

typedef struct TrackedStream {
        ReadStream stream;
        uint64_t generation, last_read; /* the value of `n_reads` at its first read, and at its latest */
        unsigned n_stores;              /* ranges that are being stored */
} TrackedStream;

typedef struct PrefetchThread {
        ReadAhead *ahead;
        pthread_t thread;
        void *buffer;
} PrefetchThread;

/* A range that a thread has taken, and the stream that it came from. */
typedef struct PrefetchTask {
        ReadRange range;
        TrackedStream *tracked;
        uint64_t generation;
} PrefetchTask;

struct ReadAhead {
        Image *image;
        ReadAheadStore store;
        PrefetchThread threads[THREADS_MAX];
        size_t n_threads;

        atomic_bool halted;
        atomic_uint n_storing;

        pthread_mutex_t mutex; /* for all below */
        pthread_cond_t work, stored;
        TrackedStream streams[STREAMS_MAX];
        size_t turn; /* the stream to serve next */
        uint64_t n_reads;
};

/* When several programs each read a part of the tree, one stream runs into what another has read. That is in
 * the page cache already. */
static bool was_read(const ReadAhead *ahead, const ReadRange *range) {
        for (const TrackedStream *tracked = ahead->streams; tracked < ahead->streams + STREAMS_MAX;
             tracked++)
                if (read_stream_has_passed(&tracked->stream, range))
                        return true;
        return false;
}

static bool take_task(ReadAhead *ahead, TrackedStream *tracked, PrefetchTask *ret) {
        if (!read_stream_take(&tracked->stream, &ret->range))
                return false;
        if (was_read(ahead, &ret->range)) {
                read_stream_pause_at(&tracked->stream, &ret->range);
                return false;
        }

        ret->tracked = tracked;
        ret->generation = tracked->generation;
        return true;
}

/* Returns false once halted. Streams take turns. */
static bool wait_for_task(ReadAhead *ahead, PrefetchTask *ret) {
        LOCK_SCOPE(&ahead->mutex);

        for (; !ahead->halted; pthread_cond_wait(&ahead->work, &ahead->mutex))
                for (size_t i = 0; i < STREAMS_MAX; i++)
                        if (take_task(ahead, &ahead->streams[ahead->turn++ % STREAMS_MAX], ret))
                                return true;
        return false;
}

static bool begin_store(ReadAhead *ahead, const PrefetchTask *task) {
        LOCK_SCOPE(&ahead->mutex);
        TrackedStream *tracked = task->tracked;

        if (tracked->generation != task->generation ||
            !read_stream_may_store(&tracked->stream, &task->range))
                return false;
        tracked->n_stores++;
        return true;
}

static void finish_task(ReadAhead *ahead, const PrefetchTask *task, bool is_storing, bool has_failed) {
        LOCK_SCOPE(&ahead->mutex);
        TrackedStream *tracked = task->tracked;

        if (is_storing && --tracked->n_stores == 0)
                pthread_cond_broadcast(&ahead->stored);
        if (has_failed && tracked->generation == task->generation)
                read_stream_pause_at(&tracked->stream, &task->range);
}

/* Counts itself before it checks the flag, while read_ahead_halt() sets the flag before it checks the count.
 * So one of the two always sees the other, without a lock. */
static int store_unless_halted(ReadAhead *ahead, const ReadRange *range, const void *bytes) {
        ahead->n_storing++;
        int r = ahead->halted ? 0 : ahead->store(&range->file, range->offset, bytes, range->size);
        ahead->n_storing--;
        return r;
}

static void *prefetch_thread_run(void *argument) {
        const PrefetchThread *self = argument;
        ReadAhead *ahead = self->ahead;

        for (PrefetchTask task; wait_for_task(ahead, &task);) {
                const ReadRange *range = &task.range;

                int64_t r = image_read(ahead->image, &range->file, range->offset, self->buffer, range->size,
                                       NULL);
                bool is_storing = r >= 0 && begin_store(ahead, &task);
                if (is_storing)
                        r = store_unless_halted(ahead, range, self->buffer);
                finish_task(ahead, &task, is_storing, r < 0);
        }
        return NULL;
}

static int add_thread(ReadAhead *ahead) {
        PrefetchThread *self = &ahead->threads[ahead->n_threads];

        *self = (PrefetchThread){ .ahead = ahead, .buffer = malloc(read_stream_range_size(ahead->image)) };
        int r = self->buffer ? thread_start(&self->thread, prefetch_thread_run, self) : -ENOMEM;
        if (r < 0)
                free(self->buffer);
        else
                ahead->n_threads++;
        return r;
}

int read_ahead_new(Image *image, ReadAheadStore store, ReadAhead **ret) {
        _cleanup_(read_ahead_freep) ReadAhead *ahead = malloc(sizeof(*ahead));

        if (!ahead)
                return -ENOMEM;
        *ahead = (ReadAhead){
                .image = image,
                .store = store,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .work = PTHREAD_COND_INITIALIZER,
                .stored = PTHREAD_COND_INITIALIZER,
        };

        /* With this, a read of a block that a thread is expanding waits for it instead of doing the same. */
        image_cache_whole_blocks(image);

        for (size_t n = MIN(count_cpus(), THREADS_MAX); n > 0; n--) {
                int r = add_thread(ahead);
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

        for (size_t i = 0; i < ahead->n_threads; i++) {
                pthread_join(ahead->threads[i].thread, NULL);
                free(ahead->threads[i].buffer);
        }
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

/* The wait has a limit to break a deadlock: if the program has left the order, a store can be waiting for
 * this very read. */
static void wait_for_stores(ReadAhead *ahead, const TrackedStream *tracked) {
        struct timespec deadline = timespec_from_nsec(now_nsec(CLOCK_MONOTONIC) + MARKER_WAIT_NSEC);

        while (tracked->n_stores > 0 &&
               pthread_cond_clockwait(&ahead->stored, &ahead->mutex, CLOCK_MONOTONIC, &deadline) == 0)
                ;
}

void read_ahead_note(ReadAhead *ahead, const ImageInode *file, uint64_t offset, size_t size) {
        const ReadRange read = { *file, offset, size };
        LOCK_SCOPE(&ahead->mutex);
        TrackedStream *tracked = find_stream(ahead, &read);

        /* A second read of what another stream has read means that those pages were evicted. So was_read()
         * must no longer rely on that stream. */
        for (TrackedStream *other = ahead->streams; other < ahead->streams + STREAMS_MAX; other++)
                if (other != tracked && read_stream_has_passed(&other->stream, &read))
                        read_stream_forget_past(&other->stream);

        ahead->n_reads++;
        if (!tracked) {
                tracked = least_recent_stream(ahead);
                tracked->generation = tracked->last_read = ahead->n_reads;
                return read_stream_start(&tracked->stream, ahead->image, &read);
        }

        tracked->last_read = ahead->n_reads;
        bool reaches_marker = read_stream_follow(&tracked->stream, &read);
        if (tracked->stream.window_left > 0)
                pthread_cond_broadcast(&ahead->work);
        if (reaches_marker)
                wait_for_stores(ahead, tracked);
}

void read_ahead_halt(ReadAhead *ahead) {
        ahead->halted = true;
        while (ahead->n_storing > 0)
                (void) poll(NULL, 0, 1);
}
