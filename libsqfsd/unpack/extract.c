/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "unpack/batch.h"

/* Expanded bytes in a batch, unless the workers need more blocks to be busy or memory is short. */
#define BATCH_SIZE MIB(1)

/* Fragment blocks are kept for an ordered sink only. Its files cannot be grouped by fragment block, so it
 * returns to earlier blocks, as for a duplicate file. */
#define FRAGMENT_CACHE_SIZE MIB(16)
#define FRAGMENT_CACHE_BLOCKS 256

typedef struct Extraction {
        const Unpack *unpack;
        ExtractSink *sink;
        Decoder **decoders;
        size_t batch_blocks;

        pthread_mutex_t mutex; /* guards the rest */
        EntryQueue pending;
        bool closed; /* no more batches are to be taken */
        uint64_t n_taken, n_written;
        Error error; /* the first; it stops every thread */

        unsigned n_threads;
        struct ExtractThread {
                struct Extraction *extraction;
                pthread_t thread;
                pthread_cond_t wake;
                ExtractBatch *batch;
                uint64_t turn; /* the number of its batch */
                bool waiting;
        } threads[EXTRACT_THREADS_MAX];
} Extraction;

typedef struct ExtractThread ExtractThread;

static unsigned threads_for(unsigned n_workers) {
        return n_workers == 0 ? 1 : MIN(n_workers, EXTRACT_THREADS_MAX - 2) + 2;
}

void unpack_memory_range(unsigned n_workers, uint64_t *ret_least, uint64_t *ret_best) {
        *ret_least = batch_memory(BLOCK_SIZE_MAX, 1);
        *ret_best = *ret_least * MAX(threads_for(n_workers), n_workers) + FRAGMENT_CACHE_SIZE;
}

static bool may_write(const ExtractThread *self) {
        const Extraction *x = self->extraction;

        return !x->sink->ordered || self->turn == x->n_written;
}

static void wake_threads(Extraction *x) {
        for (ExtractThread *other = x->threads; other < x->threads + x->n_threads; other++)
                if (other->waiting && (x->error.code < 0 || may_write(other)))
                        pthread_cond_signal(&other->wake);
}

/* Returns 1, or 0 if there is nothing more to do. */
static int take_batch(ExtractThread *self, Error *error) {
        Extraction *x = self->extraction;

        LOCK_SCOPE(&x->mutex);
        if (x->closed)
                return 0;

        self->turn = x->n_taken++;
        int r = report_check_canceled(x->unpack->report, error);
        if (r >= 0)
                r = batch_fill(self->batch, &x->pending, error);
        x->closed = r < 0 || x->pending.next == x->pending.entries->n;
        return r < 0 ? r : 1;
}

/* A batch that has failed waits for its turn too, so that all before it is written. Returns false if another
 * thread has failed. */
static bool wait_to_write(ExtractThread *self, bool expanded) {
        Extraction *x = self->extraction;

        LOCK_SCOPE(&x->mutex);
        if (expanded) {
                batch_share_fragments(self->batch);
                if (!x->sink->ordered)
                        wake_threads(x);
        }

        self->waiting = true;
        while (x->error.code == 0 && !(may_write(self) && (!expanded || batch_has_fragments(self->batch))))
                pthread_cond_wait(&self->wake, &x->mutex);
        self->waiting = false;
        return x->error.code == 0;
}

static int write_batch(ExtractThread *self, Error *error) {
        Extraction *x = self->extraction;
        const ExtractBatch *batch = self->batch;
        uint64_t size = 0;

        int r = batch_check_tails(batch, error);
        if (r >= 0)
                r = x->sink->write(x->sink, self - x->threads, batch->parts, batch->n_parts, error);
        if (r < 0)
                return r;

        for (size_t i = 0; i < batch->n_parts; i++)
                size += batch->parts[i].end - batch->parts[i].start;
        x->unpack->report->bytes_done += size;
        return 0;
}

static void end_turn(Extraction *x, int result, Error *error) {
        LOCK_SCOPE(&x->mutex);

        if (result < 0) {
                error->code = result;
                (void) error_move(&x->error, error);
                x->closed = true;
        }
        x->n_written++;
        wake_threads(x);
}

static void *extract_thread_run(void *userdata) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        ExtractThread *self = userdata;
        int r;

        while ((r = take_batch(self, &error)) != 0) {
                if (r > 0)
                        r = batch_expand(self->batch, &error);
                if (!wait_to_write(self, r >= 0))
                        break;
                if (r >= 0)
                        r = write_batch(self, &error);
                end_turn(self->extraction, r, &error);
        }
        return NULL;
}

typedef struct FragmentSortKey {
        size_t rank, position;
        PlanEntry *entry;
} FragmentSortKey;

static int compare_keys(const void *left, const void *right) {
        const FragmentSortKey *a = left, *b = right;

        return CMP(a->rank, b->rank) ?: CMP(a->position, b->position);
}

/* Lets each fragment block be expanded only once: a file moves up to the first that shares its block. All
 * else keeps its order, which is most likely that of the data in the image. A rank numbers the fragment
 * blocks by first use, and an entry without a tail takes the highest rank so far. */
static int group_by_fragment(const Image *image, PlanEntries *entries) {
        _cleanup_(hashmap_done) Hashmap ranks = {};
        _cleanup_free_ FragmentSortKey *keys = calloc(entries->n, sizeof(FragmentSortKey));
        size_t n_ranks = 0;

        if (!keys)
                return -ENOMEM;

        for (size_t i = 0; i < entries->n; i++) {
                PlanEntry *entry = entries->items[i];

                keys[i] = (FragmentSortKey){ n_ranks, i, entry };
                if (plan_entry_size(entry) == 0 || image_tail_size(image, &entry->inode) == 0)
                        continue;

                keys[i].rank = hashmap_get(&ranks, entry->inode.fragment) ?: n_ranks + 1;
                if (keys[i].rank > n_ranks && hashmap_add(&ranks, entry->inode.fragment, ++n_ranks) < 0)
                        return -ENOMEM;
        }

        qsort(keys, entries->n, sizeof(FragmentSortKey), compare_keys);
        for (size_t i = 0; i < entries->n; i++)
                entries->items[i] = keys[i].entry;
        return 0;
}

/* As many threads and as large batches as the workers can use and the memory allows. */
static void choose_sizes(Extraction *x, uint64_t n_bytes) {
        const Unpack *unpack = x->unpack;
        uint32_t block_size = image_info(unpack->plan->settings.image)->super.block_size;
        unsigned n_workers = work_queue_is_serial(unpack->queue) ? 0 : work_queue_width(unpack->queue);
        uint64_t n_batches = 1 + n_bytes / BATCH_SIZE + x->pending.entries->n / BATCH_PARTS_MAX;
        uint64_t n_threads = MIN(threads_for(n_workers), n_batches);
        uint64_t n_blocks =
                MAX(BATCH_SIZE / block_size, DIV_ROUND_UP(2 * n_workers, threads_for(n_workers)));

        while (n_threads * batch_memory(block_size, n_blocks) > unpack->memory && n_threads * n_blocks > 1)
                if (n_blocks > 1)
                        n_blocks /= 2;
                else
                        n_threads--;

        x->n_threads = n_threads;
        x->batch_blocks = n_blocks;
        if (x->sink->ordered)
                x->pending.n_fragments_kept = MIN(MIN(unpack->memory / 2, FRAGMENT_CACHE_SIZE) / block_size,
                                                  FRAGMENT_CACHE_BLOCKS);
}

static void extraction_done(Extraction *x) {
        for (unsigned i = 0; i < x->n_threads; i++)
                batch_free(x->threads[i].batch);
        for (unsigned i = 0; x->decoders && i < work_queue_width(x->unpack->queue); i++)
                decoder_free(x->decoders[i]);
        free(x->decoders);
        entry_queue_done(&x->pending);
}

static int run_threads(Extraction *x, Error *error) {
        unsigned n_started = 1;

        for (unsigned i = 0; i < x->n_threads; i++) {
                x->threads[i] = (ExtractThread){ .extraction = x, .wake = PTHREAD_COND_INITIALIZER };
                if (batch_new(x->unpack, x->decoders, x->batch_blocks, &x->threads[i].batch) < 0)
                        return error_oom(error);
        }

        /* The caller is the first of them, so a host that has no more threads to give only slows us down. */
        for (; n_started < x->n_threads; n_started++) {
                ExtractThread *other = &x->threads[n_started];
                if (pthread_create(&other->thread, NULL, extract_thread_run, other) != 0)
                        break;
                (void) pthread_setname_np(other->thread, "sqfsd-write");
        }

        extract_thread_run(&x->threads[0]);
        for (unsigned i = 1; i < n_started; i++)
                (void) pthread_join(x->threads[i].thread, NULL);
        work_queue_drain(x->unpack->queue);
        return error_move(error, &x->error);
}

int extract(const Unpack *unpack, PlanEntries *entries, ExtractSink *sink, Error *error) {
        uint64_t n_bytes = 0, bytes_before = unpack->report->bytes_done;

        if (entries->n == 0)
                return 0;

        _cleanup_(extraction_done) Extraction x = {
                .unpack = unpack,
                .sink = sink,
                .decoders = calloc(work_queue_width(unpack->queue), sizeof(Decoder *)),
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .pending = { .plan = unpack->plan, .entries = entries },
        };
        if (!x.decoders || (!sink->ordered && group_by_fragment(unpack->plan->settings.image, entries) < 0))
                return error_oom(error);

        for (size_t i = 0; i < entries->n; i++)
                n_bytes += plan_entry_size(entries->items[i]);
        unpack->report->bytes_total += n_bytes;
        choose_sizes(&x, n_bytes);

        int r = run_threads(&x, error);
        report_add_figure(unpack->report, "content_bytes", unpack->report->bytes_done - bytes_before);
        report_add_figure(unpack->report, "fragment_blocks_read", x.pending.n_fragments_expanded);
        return r;
}
