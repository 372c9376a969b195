/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/intake.h"
#include "base/hashmap.h"
#include "pack/data/reading.h"

/* Even a small pool gets several readers, to overlap the waits of a cold disk. */
#define READERS_MIN 4
#define READERS_MAX 8

#define BATCH_PIECES_MAX 1024

struct Intake {
        Pipeline *pipeline;
        Source *source;
        pthread_t threads[READERS_MAX];
        size_t n_threads;

        pthread_mutex_t planning; /* guards the rest */
        Inode *inode;             /* NULL between files */
        uint64_t offset;
        ContentHandle handle; /* for finding holes, and for reading a stream */
        bool ended;
};

static bool is_streamed(const Inode *inode) {
        return inode->file.content.provider->sequential;
}

/* Returns 0 at the end of the source. */
static int next_file(Intake *intake, Error *error) {
        Inode *inode;

        int r = source_next(intake->source, &inode, error);
        if (r <= 0)
                return r;

        file_begin(inode);
        if (is_streamed(inode) || inode->file.content.has_holes)
                r = reading_switch(&intake->handle, inode, error);
        if (r < 0)
                return r;

        intake->inode = inode;
        intake->offset = 0;
        return 1;
}

static int next_piece(Intake *intake, Piece *ret, Error *error) {
        const Pipeline *pipeline = intake->pipeline;
        uint64_t offset = intake->offset, hole = 0;
        uint64_t run_size = file_run_size(intake->inode, pipeline->settings);

        if (offset < run_size && intake->inode->file.content.has_holes) {
                int r = reading_measure_hole(&intake->handle, offset, run_size, pipeline->block_size, &hole,
                                             error);
                if (r < 0)
                        return r;
        }

        *ret = (Piece){
                .inode = intake->inode,
                .offset = offset,
                .size = hole ?: MIN(pipeline->block_size, intake->inode->file.size - offset),
                .type = offset < run_size ? PIECE_BLOCK : PIECE_TAIL,
        };
        if (hole > 0)
                ret->type = PIECE_HOLE;
        return 0;
}

/* A stream cannot wait for its turn, so it is read here. */
static int take_piece(Intake *intake, Batch *batch, const Piece *piece, Error *error) {
        if (array_append(&batch->pieces, *piece) < 0)
                return error_oom(error);

        if (piece->bytes && is_streamed(piece->inode)) {
                int r = reading_read(&intake->handle, piece->offset, piece->bytes, piece->size, error);
                if (r < 0)
                        return r;
        }

        intake->offset += piece->size;
        if (intake->offset < piece->inode->file.size)
                return 0;

        intake->inode = NULL;
        return reading_switch(&intake->handle, NULL, error);
}

static int plan_batch(Intake *intake, Batch *batch, Error *error) {
        size_t used = 0;
        Piece piece;

        for (batch->pieces.n = 0; batch->pieces.n < BATCH_PIECES_MAX;) {
                int r = intake->inode ? 1 : next_file(intake, error);
                if (r <= 0) {
                        batch->last = true;
                        return r;
                }

                r = next_piece(intake, &piece, error);
                if (r < 0)
                        return r;

                if (piece.type != PIECE_HOLE) {
                        if (piece.size > BATCH_SIZE - used)
                                break;
                        piece.bytes = batch->input + used;
                        used += piece.size;
                }

                r = take_piece(intake, batch, &piece, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Waits until a batch is free. Returns false once the pipeline has stopped. */
static bool claim_batch(Pipeline *pipeline) {
        LOCK_SCOPE(&pipeline->mutex);

        while (!pipeline->stopped && pipeline->n_claimed - pipeline->n_retired == pipeline->n_batches)
                pthread_cond_wait(&pipeline->room, &pipeline->mutex);

        pipeline->n_claimed += !pipeline->stopped;
        return !pipeline->stopped;
}

static Batch *number_batch(Pipeline *pipeline) {
        LOCK_SCOPE(&pipeline->mutex);

        Batch *batch = pipeline_batch(pipeline, pipeline->n_planned++);
        batch->pending = 1;
        return batch;
}

/* Gives a pending batch, even on failure, unless there is nothing left to plan. */
static int take_turn(Intake *intake, Batch **ret, Error *error) {
        LOCK_SCOPE(&intake->planning);

        if (intake->ended)
                return 0;

        Batch *batch = *ret = number_batch(intake->pipeline);
        int r = plan_batch(intake, batch, error);
        intake->ended = r < 0 || batch->last;
        return r;
}

static int read_batch(Batch *batch, ContentHandle *handle, Error *error) {
        const Piece *end = batch->pieces.items + batch->pieces.n;

        for (const Piece *first = batch->pieces.items, *next; first < end; first = next) {
                next = first + 1;
                if (!first->bytes || is_streamed(first->inode))
                        continue;

                size_t size = first->size;
                for (; next < end && next->inode == first->inode && next->bytes; next++)
                        size += next->size;

                int r = pipeline_check(batch->pipeline, error);
                if (r >= 0)
                        r = reading_switch(handle, first->inode, error);
                if (r >= 0)
                        r = reading_read(handle, first->offset, first->bytes, size, error);
                if (r < 0)
                        return r;
        }
        return reading_switch(handle, NULL, error);
}

static void inspect_batch(Task *task, _unused_ unsigned slot) {
        Batch *batch = CONTAINER_OF(task, Batch, inspect);
        Pipeline *pipeline = batch->pipeline;
        unsigned bits = pipeline->context->hash_bits;
        uint64_t mask = bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;

        for (size_t i = 0; i < batch->pieces.n; i++) {
                Piece *piece = &batch->pieces.items[i];

                if (piece->type == PIECE_BLOCK && block_is_zero(piece->bytes, piece->size))
                        piece->type = PIECE_HOLE;
                if (piece->type == PIECE_TAIL)
                        piece->kind = tail_kind(pipeline->settings, piece->bytes, piece->size);
                if (piece->type != PIECE_HOLE && (pipeline->settings->flags & SUPER_DEDUPLICATED))
                        piece->hash = hash_bytes(piece->bytes, piece->size, pipeline->hash_seed) & mask;
        }
        pipeline_finish(pipeline, &batch->pending);
}

static void *run_reader(void *argument) {
        Intake *intake = argument;
        Pipeline *pipeline = intake->pipeline;
        _cleanup_(reading_done) ContentHandle handle = CONTENT_HANDLE_NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        (void) pthread_setname_np(pthread_self(), "sqfsd-read");

        while (claim_batch(pipeline)) {
                Batch *batch = NULL;

                int r = take_turn(intake, &batch, &error);
                if (!batch)
                        break;
                if (r >= 0)
                        r = read_batch(batch, &handle, &error);
                if (r < 0) {
                        pipeline_stop(pipeline, &error);
                        pipeline_finish(pipeline, &batch->pending);
                        break;
                }

                batch->inspect = (Task){ .run = inspect_batch };
                work_queue_submit_urgent(pipeline->context->queue, &batch->inspect);
        }
        return NULL;
}

int intake_start(Pipeline *pipeline, Source *source, Intake **ret, Error *error) {
        size_t wanted = CLAMP(work_queue_width(pipeline->context->queue) / 2, READERS_MIN, READERS_MAX);

        _cleanup_free_ Intake *intake = malloc(sizeof(*intake));
        if (!intake)
                return error_oom(error);

        *intake = (Intake){
                .pipeline = pipeline,
                .source = source,
                .planning = PTHREAD_MUTEX_INITIALIZER,
                .handle = CONTENT_HANDLE_NULL,
        };

        for (; intake->n_threads < MIN(wanted, pipeline->n_batches); intake->n_threads++) {
                int r = pthread_create(&intake->threads[intake->n_threads], NULL, run_reader, intake);
                if (r != 0 && intake->n_threads == 0)
                        return error_set_errno(error, -r, "cannot start a thread to read the source");
                if (r != 0)
                        break;
        }

        *ret = TAKE_PTR(intake);
        return 0;
}

Intake *intake_free(Intake *intake) {
        if (!intake)
                return NULL;

        pipeline_stop(intake->pipeline, NULL);
        source_interrupt(intake->source);
        for (size_t i = 0; i < intake->n_threads; i++)
                pthread_join(intake->threads[i], NULL);

        reading_done(&intake->handle);
        free(intake);
        return NULL;
}
