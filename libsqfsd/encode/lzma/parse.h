/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/lzma/price.h"

#define LZMA_SEGMENT_MAX 2048 /* tuned; here a segment ends even if matches cross */

/* The end of the cheapest path to a position, of those whose last symbol is of one kind. */
typedef struct LzmaNode {
        LzmaHistory history;
        int32_t cost;
        int32_t last_match; /* where its last match ends; 0 if that is before the segment */
} LzmaNode;

enum {
        NODE_MATCH,
        NODE_LITERAL,
        _NODE_MAX,
};

typedef struct LzmaParser {
        MatchFinder finder;
        LzmaCoder coder;
        LzmaPrices prices;
        ParseEffort effort;

        /* By position within the segment. */
        PathEdge edges[LZMA_SEGMENT_MAX + LZMA_LENGTH_MAX + 2];
        LzmaNode nodes[LZMA_SEGMENT_MAX + 2][_NODE_MAX];
} LzmaParser;

/* Feeds the block that the finder holds to the coder, which has been started. */
void lzma_parse(LzmaParser *parser, uint32_t size, ParseEffort effort) VARIANT_SYMBOL(lzma_parse);
