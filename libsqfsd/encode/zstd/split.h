/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/zstd/symbols.h"

#define SPLIT_CHUNK_SIZE 2048 /* tuned: smaller chunks place the cuts better, and take longer to join */
#define SPLIT_CHUNKS_MAX (ZSTD_BLOCKSIZE_MAX / SPLIT_CHUNK_SIZE)

typedef struct SplitChunk {
        ZstdHistogram histogram;
        int32_t cost, gain; /* the gain is that of joining the next chunk */

        /* It ends within the literals of this sequence, after this many of them. */
        uint32_t end_sequence, end_literals;
} SplitChunk;

typedef struct ZstdSplitter {
        SplitChunk storage[SPLIT_CHUNKS_MAX];
        SplitChunk *chunks[SPLIT_CHUNKS_MAX];
        size_t n_chunks;
} ZstdSplitter;

/* Takes the sequences for at most ZSTD_BLOCKSIZE_MAX bytes, ended by a delimiter, and puts in up to
 * SPLIT_CHUNKS_MAX more where new entropy tables pay for themselves. Returns the new number. */
size_t
zstd_split(ZstdSplitter *splitter, const uint8_t *data, size_t size, ZSTD_Sequence *sequences, size_t n)
        VARIANT_SYMBOL(zstd_split);
