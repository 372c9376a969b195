/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/zstd/symbols.h"

#define SPLIT_CHUNK_SIZE 2048 /* tuned: smaller chunks place the cuts better, and take longer to join */
#define SPLIT_CHUNKS_MAX (ZSTD_BLOCKSIZE_MAX / SPLIT_CHUNK_SIZE)

/* A place within the literals of a sequence, after so many of them. */
typedef struct SplitCut {
        uint32_t sequence, n_literals;
} SplitCut;

typedef struct SplitChunk {
        ZstdHistogram histogram;
        int32_t cost, gain; /* the gain is that of joining the next chunk */
        SplitCut end;
} SplitChunk;

typedef struct ZstdSplitter {
        SplitChunk storage[SPLIT_CHUNKS_MAX];
        SplitChunk *chunks[SPLIT_CHUNKS_MAX];
        size_t n_chunks;
        size_t missing; /* the bytes that the last chunk still lacks */
} ZstdSplitter;

static inline void zstd_split_start(ZstdSplitter *splitter) {
        splitter->n_chunks = splitter->missing = 0;
}

/* Takes the symbols of the next `size` bytes. All calls together may cover ZSTD_BLOCKSIZE_MAX bytes. */
void zstd_split_add(ZstdSplitter *splitter, const ZstdHistogram *symbols, size_t size, SplitCut end)
        VARIANT_SYMBOL(zstd_split_add);

/* Takes the sequences of those bytes, ended by a delimiter, and puts in up to SPLIT_CHUNKS_MAX more where
 * new entropy tables pay for themselves. Returns the new number. */
size_t zstd_split(ZstdSplitter *splitter, ZSTD_Sequence *sequences, size_t n) VARIANT_SYMBOL(zstd_split);
