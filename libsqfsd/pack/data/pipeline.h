/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the stages of a parallel pack share. Content travels in batches, which are numbered in input order
 * and reused in a circle, so their count bounds the memory:
 *
 *     read -> inspect -> decide -> [digest -> look up] -> compress -> commit -> write -> retire
 *     readers  workers  sequencer   workers  sequencer    workers   sequencer   ring   sequencer
 *
 * The sequencer is the job's own thread. It takes the batches through each of its steps in order, and it
 * alone touches the data area, so timing cannot show in the image. */

#include "cache/cache.h"
#include "encode/content-kind.h"
#include "pack/data/area.h"

/* Of a batch's input. Each batch costs a dozen context switches, which show beside lz4 at half this size. */
#define BATCH_SIZE BLOCK_SIZE_MAX

typedef struct Pipeline Pipeline;
typedef struct PackBatch PackBatch;

typedef enum FilePieceType {
        PIECE_BLOCK,
        PIECE_HOLE, /* one or more blocks of zeros */
        PIECE_TAIL,
} FilePieceType;

/* A part of a file, on its way in. */
typedef struct FilePiece {
        Inode *inode;
        uint64_t offset, size;
        uint8_t *bytes;
        uint64_t hash;
        FilePieceType type;
        ContentKind kind; /* of a tail */
} FilePiece;

typedef enum AppendType {
        APPEND_BLOCK,
        APPEND_FRAGMENT,
        APPEND_COPY, /* of the blocks that a new run has in common with an earlier one */
} AppendType;

/* Something to append to the image. */
typedef struct AppendItem {
        AppendType type;
        uint64_t index; /* of the block's word, the fragment block, or the copy's first word */
        uint64_t copy_from, copy_count;

        const uint8_t *plain;
        uint8_t *compressed;
        uint32_t size;
        uint32_t word; /* 0 until it is known */
        bool compressed_here;
        CacheKey key;

        /* Small blocks share a task, which is the first one's. */
        Task task;
        PackBatch *batch;
        size_t task_length;
} AppendItem;

struct PackBatch {
        Pipeline *pipeline;
        unsigned pending; /* steps that other threads have yet to finish; under the pipeline's mutex */
        bool last;

        ARRAY(FilePiece) pieces;
        uint8_t *input;
        Task inspect;

        ARRAY(AppendItem) items;
        uint8_t *output;

        ARRAY(struct iovec) vector;
        IoRequest write;
};

struct Pipeline {
        const PackSettings *settings;
        const PackContext *context;
        uint32_t block_size;
        uint64_t hash_seed;

        PackBatch *batches;
        size_t n_batches;

        Encoder **encoders; /* for each of the work queue's slots, made on first use */

        /* The sequencer's. `starts` has the position of the block behind each of the area's words. */
        DataArea *area;
        ARRAY(uint64_t) starts;

        atomic_bool stopped; /* set under the mutex; whatever has not begun is then skipped */

        pthread_mutex_t mutex;   /* guards the rest */
        pthread_cond_t progress; /* wakes the sequencer */
        pthread_cond_t room;     /* wakes a reader */
        uint64_t n_claimed;      /* by readers, who then queue to plan them */
        uint64_t n_planned;
        uint64_t n_retired;
        Error error;
};

static inline PackBatch *pipeline_batch(const Pipeline *pipeline, uint64_t number) {
        return &pipeline->batches[number % pipeline->n_batches];
}

/* Stops the pipeline, and takes the error unless it has one. From any thread. */
void pipeline_stop(Pipeline *pipeline, Error *error);

/* Count the steps that are handed to other threads, and wait for them. Only the sequencer waits. */
void pipeline_expect(Pipeline *pipeline, unsigned *pending, unsigned n);
void pipeline_finish(Pipeline *pipeline, unsigned *pending);
void pipeline_await(Pipeline *pipeline, const unsigned *pending);

/* Fails once the job is canceled or another thread has failed, whose error is then the one reported. */
int pipeline_check(Pipeline *pipeline, Error *error);

/* Stops the pipeline over the result of a request to the image. */
void pipeline_fail_transfer(Pipeline *pipeline, IoOperation operation, int result);
