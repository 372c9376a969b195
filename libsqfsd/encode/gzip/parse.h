/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds the cheapest tokens for a block, given the matches of nearest.h. parse.c has the method. */

#include "encode/gzip/nearest.h"
#include "encode/gzip/price.h"

/* A price in the upper half and a token in the lower. Adding the parts of a match gives both its price and
 * its token, and the lesser of two is the cheaper. */
typedef uint64_t PricedToken;

typedef struct DeflateParser {
        NearestFinder finder;
        uint32_t size;
        uint32_t searched_end; /* of the last stretch that the finder was given */
        size_t n_matches;      /* in that stretch */

        PricedToken literals[256], lengths[DEFLATE_LENGTH_MAX + 1], distances[N_DISTANCE_SYMBOLS];
        PricedToken by_match[STRETCH_SIZE]; /* the part that is due to the distance */

        /* By place in the stretch. */
        uint32_t offers[PROBE_LENGTH + STRETCH_SIZE];             /* from PROBE_LENGTH before its start */
        PricedToken remaining[STRETCH_SIZE + DEFLATE_LENGTH_MAX]; /* the price from there to the end */
        DeflateToken choices[STRETCH_SIZE];                       /* the first token on that way */
} DeflateParser;

void deflate_parser_load(DeflateParser *parser, const uint8_t *block, size_t size, bool has_long_words)
        VARIANT_SYMBOL(deflate_parser_load);
void deflate_parser_set_prices(DeflateParser *parser, const DeflatePrices *prices)
        VARIANT_SYMBOL(deflate_parser_set_prices);

/* Makes the batch that begins at `start`, which is where the last one began or ended. */
DeflateSection deflate_parse(DeflateParser *parser, uint32_t start, DeflateToken *tokens)
        VARIANT_SYMBOL(deflate_parse);
