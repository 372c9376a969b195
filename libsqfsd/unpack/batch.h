/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Cuts a list of entries into batches, and gets a batch's content into memory.
 *
 * A batch takes entries until it has `max_blocks` stored blocks or BATCH_PARTS_MAX entries, so a large file
 * is split into parts over several batches. Holes take no room. The blocks are read into one buffer, with
 * one call for those that are adjacent in the image, and expanded into another. A part's extents point into
 * these buffers, and nothing is copied again.
 *
 * The tails of small files lie in fragment blocks, which several batches may need. The first batch to need
 * one expands it into a cache that all share, and the others wait for that. A batch pins its fragment blocks
 * until it is filled again.
 *
 * The calls for one batch come in the order in which they are declared here. */

#include <semaphore.h>

#include "base/lru.h"
#include "unpack/extract.h"

/* Few enough that a directory of tiny files is still shared among the threads. */
#define BATCH_PARTS_MAX 128

/* An expanded fragment block, shared by the batches that have tails in it. */
typedef struct CachedFragment {
        LruEntry cached; /* by its index in the fragment table; each batch that uses it pins it once */
        size_t size;
        bool ready; /* set by whoever runs the batch that expands it */
        uint8_t bytes[];
} CachedFragment;

/* The entries that no batch has taken yet, and the cache of fragment blocks. The caller locks it. */
typedef struct EntryQueue {
        const UnpackPlan *plan;
        const PlanEntries *entries;
        size_t next;
        uint64_t offset; /* in the next entry */
        BlockCursor blocks;

        Lru fragments;
        size_t n_fragments_kept; /* its capacity */
        uint64_t n_fragments_expanded;
} EntryQueue;

void entry_queue_done(EntryQueue *pending);

typedef struct ExtractBatch {
        const Unpack *unpack;
        Decoder **decoders; /* by slot of the work queue; made on first use */
        uint32_t block_size;
        size_t max_blocks;

        EntryPart parts[BATCH_PARTS_MAX];
        size_t n_parts;
        ContentExtent *extents;
        size_t n_extents;
        struct BlockExpansion *expansions;
        size_t n_expansions;
        CachedFragment **fragments; /* those that it uses */
        size_t n_fragments;
        CachedFragment *tails[BATCH_PARTS_MAX]; /* by part, or NULL */

        uint8_t *stored, *expanded;
        size_t stored_size, expanded_size;

        atomic_size_t n_running;
        sem_t finished;
} ExtractBatch;

/* The stored blocks, the expanded ones, and up to `max_blocks + 1` pinned fragment blocks. */
static inline uint64_t batch_memory(uint32_t block_size, size_t max_blocks) {
        return (3 * max_blocks + 1) * block_size;
}

int batch_new(const Unpack *unpack, Decoder **decoders, size_t max_blocks, ExtractBatch **ret);
ExtractBatch *batch_free(ExtractBatch *batch);
DEFINE_CLEANUP(ExtractBatch *, batch_free);

/* Drops what the batch held, and takes the next entries from the queue; none if that is empty. */
int batch_fill(ExtractBatch *batch, EntryQueue *pending, Error *error);

/* Reads the blocks and waits for the work queue to expand them. Needs no lock. */
int batch_expand(ExtractBatch *batch, Error *error);

/* Under the entry queue's lock, after batch_expand(): offers its fragment blocks to the other batches. */
void batch_share_fragments(ExtractBatch *batch);

/* Likewise under the lock: whether the fragment blocks that other batches expand for it are there. */
bool batch_has_fragments(const ExtractBatch *batch);

/* Then, and before the extents are read: whether each tail lies inside its fragment block. */
int batch_check_tails(const ExtractBatch *batch, Error *error);
