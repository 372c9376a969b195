/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Cuts a list of entries into batches, and gets a batch's content into memory. */

#include <semaphore.h>

#include "base/hashmap.h"
#include "unpack/extract.h"

/* Few enough that a directory of tiny files is still shared among the threads. */
#define BATCH_PARTS_MAX 128

/* An expanded fragment block, shared by the batches that have tails in it. */
typedef struct Fragment {
        uint32_t index;
        unsigned n_users;
        uint64_t last_use;
        size_t size;
        bool ready; /* set by whoever runs the batch that expands it */
        uint8_t bytes[];
} Fragment;

/* What is left of the list. One thread at a time. */
typedef struct Backlog {
        const Plan *plan;
        const PlanEntries *entries;
        size_t next;
        uint64_t offset; /* in the next entry */
        BlockCursor blocks;

        ARRAY(Fragment *) fragments;
        Hashmap fragment_by_index;
        size_t n_fragments_kept; /* up to this many, a new one is allocated rather than an idle one reused */
        uint64_t clock;
        uint64_t n_fragments_expanded;
} Backlog;

void backlog_done(Backlog *backlog);

typedef struct Batch {
        const Unpack *unpack;
        Decoder **decoders; /* by slot of the work queue; made on first use */
        uint32_t block_size;
        size_t max_blocks;

        Part parts[BATCH_PARTS_MAX];
        size_t n_parts;
        Extent *extents;
        size_t n_extents;
        struct Expansion *expansions;
        size_t n_expansions;
        Fragment **fragments; /* those that it uses */
        size_t n_fragments;
        Fragment *tails[BATCH_PARTS_MAX]; /* by part, or NULL */

        uint8_t *stored, *expanded;
        size_t stored_size, expanded_size;

        atomic_size_t n_running;
        sem_t finished;
} Batch;

/* With the fragment blocks that it can hold on to. */
static inline uint64_t batch_memory(uint32_t block_size, size_t max_blocks) {
        return (3 * max_blocks + 1) * block_size;
}

int batch_new(const Unpack *unpack, Decoder **decoders, size_t max_blocks, Batch **ret);
Batch *batch_free(Batch *batch);
DEFINE_CLEANUP(Batch *, batch_free);

/* Drops what the batch held, and takes the next stretch of the backlog: no parts once that is empty. */
int batch_fill(Batch *batch, Backlog *backlog, Error *error);

/* Reads the blocks and waits for the work queue to expand them. Does not touch the backlog. */
int batch_expand(Batch *batch, Error *error);

/* Under the backlog's lock, after batch_expand(): offers its fragment blocks to the other batches. */
void batch_share_fragments(Batch *batch);

/* Likewise under the lock: whether the fragment blocks that other batches expand for it are there. */
bool batch_has_fragments(const Batch *batch);

/* Then, and before the extents are read: whether each tail lies inside its fragment block. */
int batch_check_tails(const Batch *batch, Error *error);
