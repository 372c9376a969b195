/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the steps of a parallel pack share.
 *
 * The problem. Compressing must keep every worker busy, and reading and writing must overlap with it. Yet
 * the image must not depend on timing, and memory must not depend on the input.
 *
 * The method. Content travels in batches. A batch comes in as *pieces* of files (FilePiece), and goes out as
 * *items* to append to the image (AppendItem). Batches are numbered in input order and reuse a fixed set of
 * buffers in a circle, so readers wait when the codec is slower than they are. The *sequencer* is the job's
 * own thread, and the *ring* is the io_uring thread. "The cache" here is the one kept between builds
 * (cache/cache.h), not that of read-back.h. Each batch takes these steps:
 *
 *     step      thread     file         what happens
 *     read      a reader   readers.c    the next pieces of files are chosen and read
 *     inspect   a worker   readers.c    blocks of zeros are found, and the other pieces hashed
 *     prefetch  sequencer  read-back.c  likely duplicates start to be read back
 *     decide    sequencer  runs.c       duplicates are dropped; the rest become the batch's items
 *                          tails.c
 *     digest    workers    compress.c   with a cache: the items' keys are computed
 *     compress  workers    compress.c   the sequencer takes what the cache has, and workers do the rest
 *     commit    sequencer  commit.c     the items get their positions in the image
 *     write     the ring   commit.c
 *     retire    sequencer  sequencer.c  the cache is filled, and the buffers are free again
 *
 * Invariants:
 *   - The sequencer takes each of its steps for the batches in their order, and it alone touches the data
 *     area. What other threads compute depends on one block's bytes alone.
 *   - A batch's `pending` counts the work that other threads have on it. The sequencer gives a batch its
 *     next step only when that is 0.
 *   - After the first failure on any thread, work that has not begun is skipped but still counted down, so
 *     waiting for a batch always ends. */

#include "cache/cache.h"
#include "pack/data/area.h"

/* Of a batch's input. Each batch costs a dozen context switches: at half this size, a pack with lz4 took 5%
 * longer. */
#define BATCH_SIZE BLOCK_SIZE_MAX

typedef struct Pipeline Pipeline;
typedef struct PackBatch PackBatch;

typedef enum FilePieceType {
        PIECE_BLOCK,
        PIECE_HOLE, /* one or more blocks of zeros */
        PIECE_TAIL,
} FilePieceType;

/* A part of a file, as it was read. */
typedef struct FilePiece {
        Inode *inode;
        uint64_t offset, size;
        uint8_t *bytes; /* in the batch's input; NULL for a hole that was not read */
        uint64_t hash;  /* of the bytes, if duplicates are looked for */
        FilePieceType type;
        unsigned slot; /* of a tail: from tail_slot() */
} FilePiece;

typedef enum AppendType {
        APPEND_BLOCK,
        APPEND_FRAGMENT,
        APPEND_COPY,    /* of the blocks that a new run has in common with an earlier one */
        APPEND_PADDING, /* before a run that is to be aligned */
} AppendType;

/* Something that the sequencer has decided to append to the data area. */
typedef struct AppendItem {
        AppendType type;
        uint64_t index; /* of the block's word, the fragment block, or the copy's first word */
        uint64_t copy_from, copy_count; /* in the area's words */
        unsigned alignment_log;

        const uint8_t *plain;
        uint8_t *compressed;
        uint32_t size;        /* of `plain` */
        uint32_t word;        /* the size word; 0 until it is known */
        bool compressed_here; /* and not taken from the cache */
        CacheKey key;

        /* One task compresses `task_length` items in a row. These are set in the first of them. */
        Task task;
        PackBatch *batch;
        size_t task_length;
} AppendItem;

struct PackBatch {
        Pipeline *pipeline;
        unsigned pending; /* steps that other threads have yet to finish; under the pipeline's mutex */
        bool last;        /* the source has ended */

        ARRAY(FilePiece) pieces;
        uint8_t *input;
        Task inspect;

        ARRAY(AppendItem) items;
        uint8_t *output;

        ARRAY(struct iovec) vector; /* the committed items, for the write */
        IoRequest write;
        uint64_t end; /* of the data area, once the batch is committed */
};

struct Pipeline {
        const PackSettings *settings;
        const PackContext *context;
        uint32_t block_size;
        size_t n_slots; /* fragment blocks that may be open at once */
        uint64_t hash_seed;

        PackBatch *batches;
        size_t n_batches;

        Encoder **encoders; /* for each of the work queue's slots, made on first use */

        /* The sequencer's. `starts` has the image offset of each block, indexed like the area's words. */
        DataArea *area;
        ARRAY(uint64_t) starts;

        atomic_bool stopped; /* set under the mutex; whatever has not begun is then skipped */

        pthread_mutex_t mutex;   /* guards the rest */
        pthread_cond_t progress; /* wakes the sequencer */
        pthread_cond_t room;     /* wakes a reader */
        uint64_t n_claimed;      /* batches for which a reader has reserved buffers */
        uint64_t n_planned;      /* batches that a reader has begun */
        uint64_t n_retired;      /* batches whose buffers are free again */
        Error error;
};

static inline PackBatch *pipeline_batch(const Pipeline *pipeline, uint64_t number) {
        return &pipeline->batches[number % pipeline->n_batches];
}

/* Stops the pipeline, and takes the error unless it has one. From any thread. */
void pipeline_stop(Pipeline *pipeline, Error *error);

/* Add to a count of work that other threads have, take one off it, and wait until it is 0. Only the
 * sequencer waits. */
void pipeline_add_pending(Pipeline *pipeline, unsigned *pending, unsigned n);
void pipeline_finish_pending(Pipeline *pipeline, unsigned *pending);
void pipeline_await_pending(Pipeline *pipeline, const unsigned *pending);

/* Fails once the job is canceled or another thread has failed, whose error is then the one reported. */
int pipeline_check(Pipeline *pipeline, Error *error);

/* Stops the pipeline over the result of a request to the image. */
void pipeline_fail_transfer(Pipeline *pipeline, IoOperation operation, int result);
