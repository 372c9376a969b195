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

typedef struct LzmaEffort {
        ParseEffort search;

        /* A search matters most near the end of a match. So the margin for skipping grows by this for each
         * of the next few bytes that the match goes on. For as many searches, that is 0.06% smaller. */
        int32_t skip_step;

        uint32_t nice_length; /* a match this long is taken at once, and ends the segment */
        int32_t node_margin;  /* the dearer node of a position is followed only if it is this close */

        /* If the end of the furthest match so far costs no more than this above the present position, a new
         * match is wanted only if it ends later. At 10 bits that drops a fifth of the matches for 0.02%. */
        int32_t reach_margin;
} LzmaEffort;

typedef struct LzmaParser {
        MatchFinder finder;
        LzmaCoder coder;
        LzmaPrices prices;
        LzmaEffort effort;
        uint32_t update_due, full_update_due; /* of the prices, by the size of the output */

        /* By position within the segment. */
        PathEdge edges[LZMA_SEGMENT_MAX + LZMA_LENGTH_MAX + 2];
        LzmaNode nodes[LZMA_SEGMENT_MAX + 2][_NODE_MAX];
} LzmaParser;

/* Feeds the block that the finder holds to the coder, which has been started. */
void lzma_parse(LzmaParser *parser, uint32_t size, LzmaEffort effort) VARIANT_SYMBOL(lzma_parse);
