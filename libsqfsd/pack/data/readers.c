/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/readers.h"
#include "base/hashmap.h"

/* Even a small pool gets several readers, to overlap the waits of a cold disk. */
#define READERS_MIN 4
#define READERS_MAX 8

/* Tiny files and holes hardly fill a batch, so their number is limited too. */
#define BATCH_PIECES_MAX 1024

struct ReaderThreads {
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
static int next_file(ReaderThreads *readers, Error *error) {
        Inode *inode;

        int r = source_next(readers->source, &inode, error);
        if (r <= 0)
                return r;

        file_begin(inode);
        if (is_streamed(inode) || inode->file.content.has_holes)
                r = content_handle_switch(&readers->handle, inode, error);
        if (r < 0)
                return r;

        readers->inode = inode;
        readers->offset = 0;
        return 1;
}

static int next_piece(ReaderThreads *readers, FilePiece *ret, Error *error) {
        const Pipeline *pipeline = readers->pipeline;
        uint64_t offset = readers->offset, hole = 0;
        uint64_t run_size = file_run_size(readers->inode, pipeline->settings);

        if (offset < run_size && readers->inode->file.content.has_holes &&
            file_may_have_holes(readers->inode, pipeline->settings)) {
                int r = content_handle_measure_hole(&readers->handle, offset, run_size, pipeline->block_size,
                                                    &hole, error);
                if (r < 0)
                        return r;
        }

        *ret = (FilePiece){
                .inode = readers->inode,
                .offset = offset,
                .size = hole ?: MIN(pipeline->block_size, readers->inode->file.size - offset),
                .type = offset < run_size ? PIECE_BLOCK : PIECE_TAIL,
        };
        if (hole > 0)
                ret->type = PIECE_HOLE;
        return 0;
}

/* A stream can only be read in order, so its pieces are read here, under the planning lock. */
static int take_piece(ReaderThreads *readers, PackBatch *batch, const FilePiece *piece, Error *error) {
        if (array_append(&batch->pieces, *piece) < 0)
                return error_oom(error);

        if (piece->bytes && is_streamed(piece->inode)) {
                int r = content_handle_read(&readers->handle, piece->offset, piece->bytes, piece->size,
                                            error);
                if (r < 0)
                        return r;
        }

        readers->offset += piece->size;
        if (readers->offset < piece->inode->file.size)
                return 0;

        readers->inode = NULL;
        return content_handle_switch(&readers->handle, NULL, error);
}

static int plan_batch(ReaderThreads *readers, PackBatch *batch, Error *error) {
        size_t used = 0;
        FilePiece piece;

        for (batch->pieces.n = 0; batch->pieces.n < BATCH_PIECES_MAX;) {
                int r = readers->inode ? 1 : next_file(readers, error);
                if (r <= 0) {
                        batch->last = true;
                        return r;
                }

                r = next_piece(readers, &piece, error);
                if (r < 0)
                        return r;

                if (piece.type != PIECE_HOLE) {
                        if (piece.size > BATCH_SIZE - used)
                                break;
                        piece.bytes = batch->input + used;
                        used += piece.size;
                }

                r = take_piece(readers, batch, &piece, error);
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

static PackBatch *number_batch(Pipeline *pipeline) {
        LOCK_SCOPE(&pipeline->mutex);

        PackBatch *batch = pipeline_batch(pipeline, pipeline->n_planned++);
        batch->pending = 1;
        return batch;
}

/* Sets `ret` unless the source has ended. It does so on failure too, since the batch is pending by then, and
 * the caller has to finish it. */
static int plan_next_batch(ReaderThreads *readers, PackBatch **ret, Error *error) {
        LOCK_SCOPE(&readers->planning);

        if (readers->ended)
                return 0;

        PackBatch *batch = *ret = number_batch(readers->pipeline);
        int r = plan_batch(readers, batch, error);
        readers->ended = r < 0 || batch->last;
        return r;
}

/* Adjacent pieces of a file are adjacent in the input too, and take one read. */
static int read_batch(PackBatch *batch, ContentHandle *handle, Error *error) {
        const FilePiece *end = batch->pieces.items + batch->pieces.n;

        for (const FilePiece *first = batch->pieces.items, *next; first < end; first = next) {
                next = first + 1;
                if (!first->bytes || is_streamed(first->inode))
                        continue;

                size_t size = first->size;
                for (; next < end && next->inode == first->inode && next->bytes; next++)
                        size += next->size;

                int r = pipeline_check(batch->pipeline, error);
                if (r >= 0)
                        r = content_handle_switch(handle, first->inode, error);
                if (r >= 0)
                        r = content_handle_read(handle, first->offset, first->bytes, size, error);
                if (r < 0)
                        return r;
        }
        return content_handle_switch(handle, NULL, error);
}

static void inspect_batch(Task *task, _unused_ unsigned slot) {
        PackBatch *batch = CONTAINER_OF(task, PackBatch, inspect);
        Pipeline *pipeline = batch->pipeline;
        unsigned bits = pipeline->context->hash_bits;
        uint64_t mask = bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;

        for (size_t i = 0; i < batch->pieces.n; i++) {
                FilePiece *piece = &batch->pieces.items[i];

                if (piece->type == PIECE_BLOCK &&
                    block_is_hole(piece->inode, pipeline->settings, piece->bytes, piece->size))
                        piece->type = PIECE_HOLE;
                if (piece->type == PIECE_TAIL)
                        piece->slot = tail_slot(piece->inode, pipeline->settings, piece->bytes, piece->size);
                if (piece->type != PIECE_HOLE && (pipeline->settings->flags & SUPER_DEDUPLICATED))
                        piece->hash = hash_bytes(piece->bytes, piece->size, pipeline->hash_seed) & mask;
        }
        pipeline_finish_pending(pipeline, &batch->pending);
}

static void *run_reader(void *argument) {
        ReaderThreads *readers = argument;
        Pipeline *pipeline = readers->pipeline;
        _cleanup_(content_handle_done) ContentHandle handle = CONTENT_HANDLE_NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        (void) pthread_setname_np(pthread_self(), "sqfsd-read");

        while (claim_batch(pipeline)) {
                PackBatch *batch = NULL;

                int r = plan_next_batch(readers, &batch, &error);
                if (!batch)
                        break;
                if (r >= 0)
                        r = read_batch(batch, &handle, &error);
                if (r < 0) {
                        pipeline_stop(pipeline, &error);
                        pipeline_finish_pending(pipeline, &batch->pending);
                        break;
                }

                batch->inspect = (Task){ .run = inspect_batch };
                work_queue_submit_urgent(pipeline->context->queue, &batch->inspect);
        }
        return NULL;
}

int readers_start(Pipeline *pipeline, Source *source, ReaderThreads **ret, Error *error) {
        size_t wanted = CLAMP(work_queue_width(pipeline->context->queue) / 2, READERS_MIN, READERS_MAX);

        _cleanup_free_ ReaderThreads *readers = malloc(sizeof(*readers));
        if (!readers)
                return error_oom(error);

        *readers = (ReaderThreads){
                .pipeline = pipeline,
                .source = source,
                .planning = PTHREAD_MUTEX_INITIALIZER,
                .handle = CONTENT_HANDLE_NULL,
        };

        for (; readers->n_threads < MIN(wanted, pipeline->n_batches); readers->n_threads++) {
                int r = pthread_create(&readers->threads[readers->n_threads], NULL, run_reader, readers);
                if (r != 0 && readers->n_threads == 0)
                        return error_set_errno(error, -r, "cannot start a thread to read the source");
                if (r != 0)
                        break;
        }

        *ret = TAKE_PTR(readers);
        return 0;
}

ReaderThreads *readers_free(ReaderThreads *readers) {
        if (!readers)
                return NULL;

        pipeline_stop(readers->pipeline, NULL);
        source_interrupt(readers->source);
        for (size_t i = 0; i < readers->n_threads; i++)
                pthread_join(readers->threads[i], NULL);

        content_handle_done(&readers->handle);
        free(readers);
        return NULL;
}
