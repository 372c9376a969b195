/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"
#include "mount/read-ahead.h"
#include "mount/read-stream.h"

#define STREAMS_MAX 16
#define THREADS_MAX 4
#define MARKER_WAIT_NSEC MSEC(100)

typedef struct TrackedStream {
        ReadStream stream;
        uint64_t generation, last_read; /* by the count of reads */
        unsigned n_stores;              /* ranges that are being stored */
} TrackedStream;

typedef struct PrefetchThread {
        ReadAhead *ahead;
        pthread_t thread;
        void *buffer;
} PrefetchThread;

/* A range that a self has taken. Its tracked may go to another stream meanwhile. */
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
        size_t turn;
        uint64_t n_reads;
};

/* Programs that share out a tree end where the next began, and that part is in the page cache already. */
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

/* Returns false at the end. Streams take turns. */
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

static size_t count_cpus(void) {
        cpu_set_t allowed;

        return sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ? CPU_SETSIZE : CPU_COUNT(&allowed);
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

        /* A program that catches up then waits for the block, instead of expanding it a second time. */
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

/* Of several, the one that has come furthest. */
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

/* Not for ever, since a store can be waiting for this very read if the program has left the order. */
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

        /* What is asked for again has left the page cache, and so may all that was read along with it. */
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
