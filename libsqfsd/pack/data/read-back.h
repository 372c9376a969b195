/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The plain bytes of blocks that were stored earlier, for the sequencer to compare with. A block stays in
 * memory until it is written, and recent ones after that. Any other is read back and expanded by a worker.
 */

#include "pack/data/pipeline.h"

typedef struct ReadBack ReadBack;

/* Names a data block by the index of its word, or a fragment block by its own. */
typedef uint64_t BlockId;

#define DATA_BLOCK_ID(index) ((BlockId) (index) << 1)
#define FRAGMENT_BLOCK_ID(index) ((BlockId) (index) << 1 | 1)

/* Keeps `capacity` blocks, or as many as are held. NULL when memory runs out. */
ReadBack *read_back_new(Pipeline *pipeline, size_t capacity);
ReadBack *read_back_free(ReadBack *read_back);

/* Until read_back_release(), a data block is found in the caller's memory, and a fragment block in the
 * buffer that the caller gets here to fill. Release a block once its write has completed. */
int read_back_lend(ReadBack *read_back, BlockId id, const uint8_t *bytes, Error *error);
int read_back_hold(ReadBack *read_back, BlockId id, uint8_t **ret_bytes, Error *error);
void read_back_release(ReadBack *read_back, BlockId id);

/* A hint that the block is about to be compared. */
void read_back_prefetch(ReadBack *read_back, BlockId id);

/* Returns whether the block has the piece's bytes at `offset`. */
int read_back_equals(ReadBack *read_back, BlockId id, uint32_t offset, const FilePiece *piece, Error *error);
