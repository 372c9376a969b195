/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"
#include "mount/read-ahead.h"
#include "mount/stream.h"

#define STREAMS_MAX 16
#define FETCHERS_MAX 4
#define GATE_WAIT_NSEC MSEC(100)

typedef struct Slot {
        Stream stream;
        uint64_t started, last_read; /* by the count of reads */
        unsigned n_admitted;         /* pieces that are being stored */
} Slot;

typedef struct Fetcher {
        ReadAhead *ahead;
        pthread_t thread;
        void *buffer;
} Fetcher;

/* A piece that a fetcher has taken. Its slot may go to another stream meanwhile. */
typedef struct Errand {
        Piece piece;
        Slot *slot;
        uint64_t started;
} Errand;

struct ReadAhead {
        Image *image;
        ReadAheadStore store;
        Fetcher fetchers[FETCHERS_MAX];
        size_t n_fetchers;

        atomic_bool halted;
        atomic_uint n_storing;

        pthread_mutex_t mutex; /* for all below */
        pthread_cond_t work, stored;
        Slot slots[STREAMS_MAX];
        size_t turn;
        uint64_t n_reads;
};

/* Programs that share out a tree end where the next began, and that part is in the page cache already. */
static bool was_read(const ReadAhead *ahead, const Piece *piece) {
        for (const Slot *slot = ahead->slots; slot < ahead->slots + STREAMS_MAX; slot++)
                if (stream_has_passed(&slot->stream, piece))
                        return true;
        return false;
}

static bool take_errand(ReadAhead *ahead, Slot *slot, Errand *ret) {
        if (!stream_take(&slot->stream, &ret->piece))
                return false;
        if (was_read(ahead, &ret->piece)) {
                stream_pause_at(&slot->stream, &ret->piece);
                return false;
        }

        ret->slot = slot;
        ret->started = slot->started;
        return true;
}

/* Returns false at the end. Streams take turns. */
static bool wait_for_errand(ReadAhead *ahead, Errand *ret) {
        LOCK_SCOPE(&ahead->mutex);

        for (; !ahead->halted; pthread_cond_wait(&ahead->work, &ahead->mutex))
                for (size_t i = 0; i < STREAMS_MAX; i++)
                        if (take_errand(ahead, &ahead->slots[ahead->turn++ % STREAMS_MAX], ret))
                                return true;
        return false;
}

static bool admit(ReadAhead *ahead, const Errand *errand) {
        LOCK_SCOPE(&ahead->mutex);
        Slot *slot = errand->slot;

        if (slot->started != errand->started || !stream_admit(&slot->stream, &errand->piece))
                return false;
        slot->n_admitted++;
        return true;
}

static void finish(ReadAhead *ahead, const Errand *errand, bool was_admitted, bool has_failed) {
        LOCK_SCOPE(&ahead->mutex);
        Slot *slot = errand->slot;

        if (was_admitted && --slot->n_admitted == 0)
                pthread_cond_broadcast(&ahead->stored);
        if (has_failed && slot->started == errand->started)
                stream_pause_at(&slot->stream, &errand->piece);
}

static int store_unless_halted(ReadAhead *ahead, const Piece *piece, const void *bytes) {
        ahead->n_storing++;
        int r = ahead->halted ? 0 : ahead->store(&piece->file, piece->offset, bytes, piece->size);
        ahead->n_storing--;
        return r;
}

static void *fetch(void *argument) {
        const Fetcher *fetcher = argument;
        ReadAhead *ahead = fetcher->ahead;

        for (Errand errand; wait_for_errand(ahead, &errand);) {
                const Piece *piece = &errand.piece;

                int64_t r = image_read(ahead->image, &piece->file, piece->offset, fetcher->buffer,
                                       piece->size, NULL);
                bool is_admitted = r >= 0 && admit(ahead, &errand);
                if (is_admitted)
                        r = store_unless_halted(ahead, piece, fetcher->buffer);
                finish(ahead, &errand, is_admitted, r < 0);
        }
        return NULL;
}

static size_t count_cpus(void) {
        cpu_set_t allowed;

        return sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

static int add_fetcher(ReadAhead *ahead) {
        Fetcher *fetcher = &ahead->fetchers[ahead->n_fetchers];

        *fetcher = (Fetcher){ .ahead = ahead, .buffer = malloc(stream_piece_size(ahead->image)) };
        int r = fetcher->buffer ? thread_start(&fetcher->thread, fetch, fetcher) : -ENOMEM;
        if (r < 0)
                free(fetcher->buffer);
        else
                ahead->n_fetchers++;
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

        for (size_t n = MIN(count_cpus(), FETCHERS_MAX); n > 0; n--) {
                int r = add_fetcher(ahead);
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

        for (size_t i = 0; i < ahead->n_fetchers; i++) {
                pthread_join(ahead->fetchers[i].thread, NULL);
                free(ahead->fetchers[i].buffer);
        }
        free(ahead);
        return NULL;
}

/* Of several, the one that has come furthest. */
static Slot *find_slot(ReadAhead *ahead, const Piece *read) {
        Slot *found = NULL;

        for (Slot *slot = ahead->slots; slot < ahead->slots + STREAMS_MAX; slot++)
                if (stream_expects(&slot->stream, read) &&
                    (!found || slot->stream.window > found->stream.window))
                        found = slot;
        return found;
}

static Slot *stalest_slot(ReadAhead *ahead) {
        Slot *stalest = ahead->slots;

        for (Slot *slot = ahead->slots; slot < ahead->slots + STREAMS_MAX; slot++)
                if (slot->last_read < stalest->last_read)
                        stalest = slot;
        return stalest;
}

/* Not for ever, since a store can be waiting for this very read if the program has left the order. */
static void wait_for_stores(ReadAhead *ahead, const Slot *slot) {
        struct timespec deadline = timespec_from_nsec(now_nsec(CLOCK_MONOTONIC) + GATE_WAIT_NSEC);

        while (slot->n_admitted > 0 &&
               pthread_cond_clockwait(&ahead->stored, &ahead->mutex, CLOCK_MONOTONIC, &deadline) == 0)
                ;
}

void read_ahead_note(ReadAhead *ahead, const ImageInode *file, uint64_t offset, size_t size) {
        const Piece read = { *file, offset, size };
        LOCK_SCOPE(&ahead->mutex);
        Slot *slot = find_slot(ahead, &read);

        /* What is asked for again has left the page cache, and so may all that was read along with it. */
        for (Slot *other = ahead->slots; other < ahead->slots + STREAMS_MAX; other++)
                if (other != slot && stream_has_passed(&other->stream, &read))
                        stream_forget_past(&other->stream);

        ahead->n_reads++;
        if (!slot) {
                slot = stalest_slot(ahead);
                slot->started = slot->last_read = ahead->n_reads;
                return stream_start(&slot->stream, ahead->image, &read);
        }

        slot->last_read = ahead->n_reads;
        bool is_at_gate = stream_follow(&slot->stream, &read);
        if (slot->stream.window_left > 0)
                pthread_cond_broadcast(&ahead->work);
        if (is_at_gate)
                wait_for_stores(ahead, slot);
}

void read_ahead_halt(ReadAhead *ahead) {
        ahead->halted = true;
        while (ahead->n_storing > 0)
                (void) poll(NULL, 0, 1);
}
