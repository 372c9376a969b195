/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Chooses a block's matches and where its entropy tables change; libzstd then writes the frame. */

#include "encode/zstd/symbols.h"

typedef struct ZstdParser ZstdParser;

typedef struct ZstdEffort {
        ParseEffort parse;
        int32_t segment_size; /* the prices are updated after so many bytes; at most SEGMENT_MAX */
        bool finds_all;       /* no tags, nor the short cuts of edges.h: 0.15% smaller in 25% more time */
} ZstdEffort;

/* `capacity` is the size of the largest block. */
uint64_t zstd_parser_memory(size_t capacity) VARIANT_SYMBOL(zstd_parser_memory);
ZstdParser *zstd_parser_new(size_t capacity) VARIANT_SYMBOL(zstd_parser_new);
ZstdParser *zstd_parser_free(ZstdParser *parser) VARIANT_SYMBOL(zstd_parser_free);

/* Returns the number of sequences, block delimiters included. They last until the next call. */
size_t zstd_parse(ZstdParser *parser,
                  const uint8_t *block,
                  size_t size,
                  ZstdEffort effort,
                  const ZSTD_Sequence **ret) VARIANT_SYMBOL(zstd_parse);
