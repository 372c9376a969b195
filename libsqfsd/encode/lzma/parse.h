/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/lzma/price.h"

#define LZMA_SEGMENT_MAX 2048

/* One way to be at a position. */
typedef struct LzmaWay {
        LzmaHistory history;
        int32_t cost;
        int32_t last_match; /* where its last match ends; 0 if that is before the segment */
} LzmaWay;

enum {
        WAY_MATCH,
        WAY_LITERAL,
        _WAY_MAX,
};

typedef struct LzmaParser {
        MatchFinder finder;
        LzmaCoder coder;
        LzmaPrices prices;
        Effort effort;

        /* By position within the segment. */
        Arrival arrivals[LZMA_SEGMENT_MAX + LZMA_LENGTH_MAX + 2];
        LzmaWay ways[LZMA_SEGMENT_MAX + 2][_WAY_MAX];
} LzmaParser;

/* Feeds the block that the finder holds to the coder, which has been started. */
void lzma_parse(LzmaParser *parser, uint32_t size, Effort effort);
