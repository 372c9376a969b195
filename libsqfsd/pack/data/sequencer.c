/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sequencer is the job's own thread. It sets the pipeline up, and moves each batch from one step to the
 * next; pipeline.h has the steps and the invariants.
 *
 * For each step it counts the batches that have taken it. The next batch may take a step once it has taken
 * the one before and no other thread has work on it. So each step sees the batches in input order, while
 * different steps are at different batches, and the sequencer sleeps only when no step can be taken. */

#include <sys/random.h>

#include "io/buffer.h"
#include "pack/data/commit.h"
#include "pack/data/compress.h"
#include "pack/data/readers.h"
#include "pack/data/runs.h"
#include "pack/data/store.h"
#include "pack/data/tails.h"
#include "pack/pack.h"

/* A batch's input, its output, and the fragment blocks that it filled. */
#define BATCH_MEMORY (UINT64_C(3) * BATCH_SIZE)

/* One is read while the other is compressed. */
#define BATCHES_MIN 2

/* For the cache of blocks to compare with. It must hold the open fragment blocks, which are pinned, and have
 * room to read others back. */
#define READ_BACK_MEMORY MIB(16)
#define READ_BACK_BLOCKS_MIN (_CONTENT_KIND_MAX + 2)

typedef enum SequencerStep {
        STEP_PREFETCH,
        STEP_DECIDE,
        STEP_COMPRESS,
        STEP_COMMIT,
        STEP_RETIRE,
        _STEP_MAX,
} SequencerStep;

typedef struct Sequencer {
        Pipeline pipeline;
        ReadBack *read_back;
        RunIndex runs;
        TailIndex tails;
        uint64_t n_past[_STEP_MAX]; /* the batches that have taken each step */
        bool finished;
} Sequencer;

/* Five batches are being read, decided and written. Batches are committed in order, so one slow block holds
 * up all later ones, and the other workers need some in reserve: four blocks each, or two of the largest. */
static size_t best_batch_count(uint32_t block_size, unsigned n_workers) {
        return 5 + n_workers * CLAMP(4 * (uint64_t) block_size, BATCH_SIZE / 2, 2 * BATCH_SIZE) / BATCH_SIZE;
}

void pack_memory_range(uint32_t block_size, unsigned n_workers, uint64_t *ret_least, uint64_t *ret_best) {
        *ret_least = BATCHES_MIN * BATCH_MEMORY + (uint64_t) READ_BACK_BLOCKS_MIN * block_size;
        *ret_best = best_batch_count(block_size, n_workers) * BATCH_MEMORY + READ_BACK_MEMORY;
}

static int allocate_batches(Pipeline *pipeline, size_t n) {
        pipeline->batches = calloc(n, sizeof(PackBatch));
        if (!pipeline->batches)
                return -ENOMEM;

        for (; pipeline->n_batches < n; pipeline->n_batches++) {
                /* The output also takes the tails that earlier batches left in the open fragment blocks. */
                uint8_t *bytes = io_buffer_new(2 * BATCH_SIZE + pipeline->n_slots * pipeline->block_size);
                if (!bytes)
                        return -ENOMEM;

                pipeline->batches[pipeline->n_batches] = (PackBatch){
                        .pipeline = pipeline,
                        .input = bytes,
                        .output = bytes + BATCH_SIZE,
                };
        }
        return 0;
}

static int sequencer_allocate(Sequencer *sequencer) {
        Pipeline *pipeline = &sequencer->pipeline;
        unsigned width = work_queue_width(pipeline->context->queue);
        uint64_t least, best;

        /* A small budget shrinks the number of batches and the read-back cache in the same proportion. */
        pack_memory_range(pipeline->block_size, width, &least, &best);
        uint64_t memory = CLAMP(pipeline->context->memory, least, best);
        size_t n_batches = best_batch_count(pipeline->block_size, width) * memory / best;
        size_t n_cached = READ_BACK_MEMORY / pipeline->block_size * memory / best;

        /* With a random seed, no input can be made to have many equal hashes, each of which costs a
         * comparison. */
        if (getrandom(&pipeline->hash_seed, sizeof(pipeline->hash_seed), GRND_NONBLOCK) < 0)
                pipeline->hash_seed = PTR_TO_VALUE(pipeline);

        pipeline->encoders = calloc(width, sizeof(*pipeline->encoders));
        sequencer->read_back = read_back_new(pipeline, MAX(n_cached, READ_BACK_BLOCKS_MIN) +
                                                               pipeline->n_slots - _CONTENT_KIND_MAX);
        sequencer->runs = (RunIndex){ pipeline, sequencer->read_back };
        sequencer->tails = (TailIndex){ pipeline, sequencer->read_back };
        if (!pipeline->encoders || !sequencer->read_back)
                return -ENOMEM;

        return allocate_batches(pipeline, MAX(n_batches, BATCHES_MIN));
}

static void sequencer_done(Sequencer *sequencer) {
        Pipeline *pipeline = &sequencer->pipeline;

        /* A write may still refer to any batch's memory, or to a cached fragment block's. */
        for (size_t i = 0; i < pipeline->n_batches; i++)
                pipeline_await_pending(pipeline, &pipeline->batches[i].pending);
        read_back_free(sequencer->read_back);
        work_queue_drain(pipeline->context->queue);

        for (PackBatch *batch = pipeline->batches; batch < pipeline->batches + pipeline->n_batches;
             batch++) {
                array_done(&batch->pieces);
                array_done(&batch->items);
                array_done(&batch->vector);
                free(batch->input);
        }
        for (size_t i = 0; pipeline->encoders && i < work_queue_width(pipeline->context->queue); i++)
                encoder_free(pipeline->encoders[i]);

        runs_done(&sequencer->runs);
        tails_done(&sequencer->tails);
        array_done(&pipeline->starts);
        free(pipeline->encoders);
        free(pipeline->batches);
        sqfsd_error_done(&pipeline->error);
}

static void prefetch(Sequencer *sequencer, const PackBatch *batch) {
        for (size_t i = 0; i < batch->pieces.n; i++) {
                const FilePiece *piece = &batch->pieces.items[i];

                if (piece->type == PIECE_TAIL)
                        tails_prefetch(&sequencer->tails, piece);
                else
                        runs_prefetch(&sequencer->runs, piece);
        }
}

static int decide_piece(Sequencer *sequencer, PackBatch *batch, const FilePiece *piece, Error *error) {
        DataFigures *figures = &sequencer->pipeline.area->figures;
        bool is_tail = piece->type == PIECE_TAIL;

        int r = is_tail ? tails_decide(&sequencer->tails, batch, piece, error)
                        : runs_decide(&sequencer->runs, batch, piece, error);
        if (r < 0)
                return r;

        if (piece->offset + piece->size == piece->inode->file.size) {
                bool run_is_new = (!is_tail || piece->offset > 0) && sequencer->runs.is_new;
                bool tail_is_new = is_tail && r == 0;

                figures->duplicate_files += !run_is_new && !tail_is_new;
                figures->content_bytes += piece->inode->file.size;
        }
        return 0;
}

static int decide(Sequencer *sequencer, PackBatch *batch, Error *error) {
        int r = 0;

        for (size_t i = 0; r >= 0 && i < batch->pieces.n; i++)
                r = decide_piece(sequencer, batch, &batch->pieces.items[i], error);
        if (r >= 0 && batch->last)
                r = tails_flush(&sequencer->tails, batch, error);
        if (r >= 0)
                compress_prepare(batch);
        return r;
}

static void release(Sequencer *sequencer, PackBatch *batch) {
        Pipeline *pipeline = &sequencer->pipeline;
        uint64_t size = 0;

        compress_update_cache(batch);

        for (size_t i = 0; i < batch->items.n; i++) {
                const AppendItem *item = &batch->items.items[i];

                if (item->type == APPEND_BLOCK)
                        read_back_release(sequencer->read_back, DATA_BLOCK_ID(item->index));
                else if (item->type == APPEND_FRAGMENT)
                        read_back_release(sequencer->read_back, FRAGMENT_BLOCK_ID(item->index));
        }
        batch->items.n = 0;

        for (size_t i = 0; i < batch->pieces.n; i++)
                size += batch->pieces.items[i].size;
        pipeline->context->report->bytes_done += size;
        sequencer->finished = batch->last;

        LOCK_SCOPE(&pipeline->mutex);
        pipeline->n_retired++;
        pthread_cond_signal(&pipeline->room);
}

static int retire(Sequencer *sequencer, PackBatch *batch, Error *error) {
        const WriteObserver *observer = &sequencer->pipeline.context->observer;
        uint64_t end = batch->end;

        release(sequencer, batch);
        return observer->written ? observer->written(observer->userdata, end, error) : 0;
}

/* Waits until some batch can take a step. Later steps come first, as they free memory, but prefetching goes
 * before deciding, to get ahead of it. Returns _STEP_MAX once the pipeline has stopped. */
static SequencerStep await_step(Sequencer *sequencer) {
        static const SequencerStep order[] = { STEP_RETIRE, STEP_COMMIT, STEP_COMPRESS, STEP_PREFETCH,
                                               STEP_DECIDE };
        Pipeline *pipeline = &sequencer->pipeline;
        LOCK_SCOPE(&pipeline->mutex);

        for (; !pipeline->stopped; pthread_cond_wait(&pipeline->progress, &pipeline->mutex))
                for (const SequencerStep *step = order; step < order + ELEMENTSOF(order); step++) {
                        uint64_t number = sequencer->n_past[*step];
                        uint64_t limit =
                                *step == STEP_PREFETCH ? pipeline->n_planned : sequencer->n_past[*step - 1];

                        if (number < limit && pipeline_batch(pipeline, number)->pending == 0)
                                return *step;
                }
        return _STEP_MAX;
}

static int take_step(Sequencer *sequencer, Error *error) {
        Pipeline *pipeline = &sequencer->pipeline;
        SequencerStep step = await_step(sequencer);

        int r = pipeline_check(pipeline, error);
        if (r < 0)
                return r;

        uint64_t number = sequencer->n_past[step]++;
        PackBatch *batch = pipeline_batch(pipeline, number);

        switch (step) {
        case STEP_PREFETCH:
                prefetch(sequencer, batch);
                return 0;
        case STEP_DECIDE:
                return decide(sequencer, batch, error);
        case STEP_COMPRESS:
                compress_start(batch);
                return 0;
        case STEP_COMMIT:
                return commit_batch(pipeline, number, error);
        default:
                return retire(sequencer, batch, error);
        }
}

int store_in_parallel(Source *source,
                      DataArea *area,
                      const PackSettings *settings,
                      const PackContext *context,
                      Error *error) {
        _cleanup_(sequencer_done) Sequencer sequencer = {
                .pipeline = {
                        .settings = settings,
                        .context = context,
                        .area = area,
                        .block_size = settings->codec.block_size,
                        .n_slots = _CONTENT_KIND_MAX + source_n_fragment_groups(source),
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .progress = PTHREAD_COND_INITIALIZER,
                        .room = PTHREAD_COND_INITIALIZER,
                },
        };
        _cleanup_(readers_freep) ReaderThreads *readers = NULL;
        _cleanup_error_ Error own = SQFSD_ERROR_NULL;

        if (sequencer_allocate(&sequencer) < 0)
                return error_oom(error);

        int r = readers_start(&sequencer.pipeline, source, &readers, &own);
        while (r >= 0 && !sequencer.finished)
                r = take_step(&sequencer, &own);

        if (r < 0) {
                pipeline_stop(&sequencer.pipeline, &own);
                return error_move(error, &sequencer.pipeline.error);
        }

        commit_locate_runs(&sequencer.pipeline);
        return 0;
}
