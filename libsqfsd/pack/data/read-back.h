/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Compares new content with a block that is already part of the image, written yet or not.
 *
 * A hash is no proof, so runs.c and tails.c need the bytes of each candidate. They cannot all stay in
 * memory, and the source may be a pipe, so they are fetched from the image itself. A block is looked for in
 * this order:
 *
 *   1. In its batch: a data block, from the decision to store it until its write has completed.
 *   2. In an LRU cache of uncompressed blocks. A fragment block is filled there, is pinned until its write
 *      has completed, and stays for a while after that.
 *   3. In the spill file (spill.h): a fragment block that was needed again and again.
 *   4. In the image. The ring reads it back, and a worker expands it into the cache. A build that keeps
 *      blocks (cache/cache.h) knows what the new content compresses to, and may compare that instead.
 *
 * So a block is never read back before it is written. The sequencer would stand still during step 4, which
 * is why it goes through each batch early and prefetches the likely candidates.
 *
 * Only the sequencer calls these. Where a block is found depends on timing, but the answer does not. */

#include "pack/data/pipeline.h"

typedef struct ReadBack ReadBack;

/* Names a data block by the index of its word in the area, or a fragment block by its number. */
typedef uint64_t BlockId;

#define DATA_BLOCK_ID(index) ((BlockId) (index) << 1)
#define FRAGMENT_BLOCK_ID(index) ((BlockId) (index) << 1 | 1)

/* Caches `capacity` blocks, or more while more are pinned. NULL when memory runs out. */
ReadBack *read_back_new(Pipeline *pipeline, size_t capacity);
ReadBack *read_back_free(ReadBack *read_back);

/* Until it is released, a new data block is found at `bytes`, which stay the caller's. */
int read_back_add_data_block(ReadBack *read_back, BlockId id, const uint8_t *bytes, Error *error);

/* Gives the caller a pinned buffer in which to fill a new fragment block. */
int read_back_add_fragment(ReadBack *read_back, BlockId id, uint8_t **ret_bytes, Error *error);

/* Forgets a data block's bytes, or unpins a fragment block, once its write has completed. */
void read_back_release(ReadBack *read_back, BlockId id);

/* A hint that the block is about to be compared. */
void read_back_prefetch(ReadBack *read_back, BlockId id);

/* Returns whether the block has the piece's bytes at `offset`. */
int read_back_equals(ReadBack *read_back, BlockId id, uint32_t offset, const FilePiece *piece, Error *error);
