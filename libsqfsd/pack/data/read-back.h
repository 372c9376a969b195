/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The plain bytes of blocks that were stored earlier, for the sequencer to compare with. A block stays in
 * memory until it is written, and recent ones after that. Any other is read back and expanded by a worker.
 */

#include "pack/data/pipeline.h"

typedef struct Recall Recall;

/* Names a data block by the index of its word, or a fragment block by its own. */
typedef uint64_t BlockId;

#define DATA_BLOCK_ID(index) ((BlockId) (index) << 1)
#define FRAGMENT_BLOCK_ID(index) ((BlockId) (index) << 1 | 1)

/* Keeps `capacity` blocks, or as many as are held. NULL when memory runs out. */
Recall *recall_new(Pipeline *pipeline, size_t capacity);
Recall *recall_free(Recall *recall);

/* Until recall_release(), a data block is found in the caller's memory, and a fragment block in the
 * buffer that the caller gets here to fill. Release a block once its write has completed. */
int recall_lend(Recall *recall, BlockId id, const uint8_t *bytes, Error *error);
int recall_hold(Recall *recall, BlockId id, uint8_t **ret_bytes, Error *error);
void recall_release(Recall *recall, BlockId id);

/* A hint that the block is about to be compared. */
void recall_prefetch(Recall *recall, BlockId id);

/* Returns whether the block has the piece's bytes at `offset`. */
int recall_equals(Recall *recall, BlockId id, uint32_t offset, const Piece *piece, Error *error);
