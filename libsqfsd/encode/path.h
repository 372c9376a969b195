/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Optimal parsing, as the parsers for zstd and LZMA do it. Read this before them, or before reach.h.
 *
 * Problem. These formats write a block as *literals*, which are bytes as they stand, and *matches*, each of
 * which copies `length` bytes from `distance` bytes back. To *parse* is to choose them. Always taking the
 * longest match is not best: a shorter or nearer one may take fewer bits, or leave a better one to follow.
 *
 * Method. Take the block's positions as the nodes of a graph. A literal is an *edge* to the next position,
 * and a match gives an edge for each length at which it can be cut off. An edge's *price* is the bits that
 * it will take, a path's *cost* is the sum of its prices, and the best parse is the cheapest path.
 *
 * All edges lead forward, so one pass finds it. At each position in turn, the parser lists the matches that
 * start there and *relaxes* their edges: where one gives a cheaper path to its end than the best so far, it
 * takes that one's place. In the end the parser follows the winning edges back, and writes them in order.
 *
 * Each position keeps two paths, the cheapest that ends in a match and the cheapest that ends in a literal,
 * because the formats price what comes next differently after each. Prices depend on more of the past than
 * that, so the result is close to the best, and not provably the best.
 *
 * Most of the time goes into the searches for matches, and most searches are never made; see ParseEffort.
 *
 * Invariants:
 *  - When the pass reaches a position, every edge into it has been relaxed, so its cost is final.
 *  - Everything is computed in integers from the block and the settings, so the parse is the same on every
 *    processor.
 *
 * Constants. Those marked "format" are fixed by the format. Those marked "tuned" are not: they trade size
 * against time, and any sensible value gives a valid block. Their aim is mksquashfs's size in less time.
 * sqfsd-benchmarks(7) has what they achieve together; no figure is on record for a single one unless its
 * comment gives it. Changing one changes images, and so the digests of tests/e2e/test_pinned.py. */

#include "encode/logarithm.h"
#include "encode/match-finder.h"

/* Prices and costs are in 1/256 of a bit, as log2_cost() gives them. */
#define BIT 256
#define COST_UNREACHED 0x3fffffff /* leaves room to add prices without overflow */

/* How hard a parser tries. */
typedef struct ParseEffort {
        uint32_t depth; /* the most steps of one search, each of which tries two candidates */

        /* A match that starts at one position is also found at the next, one byte shorter. So if some match
         * already leads to the next position at a cost no more than this margin above that of the present
         * one, the present one is skipped. That holds inside most matches. A higher margin skips more. */
        int32_t skip_margin;

        uint32_t chance_length; /* matches up to this length are not searched for; see effort_for_noise() */
} ParseEffort;

/* Adapts an effort to a block that is noise in a few letters, such as a genome, and else returns it as it
 * is. The finder holds the block. Below `entropy_min` for a letter, the format's literals waste too much. */
ParseEffort
effort_for_noise(ParseEffort effort, const MatchFinder *finder, size_t size, uint32_t entropy_min)
        VARIANT_SYMBOL(effort_for_noise);

/* For the small preset. Tuned; with this margin next to nothing is skipped. */
#define EFFORT_THOROUGH ((ParseEffort){ .depth = 512, .skip_margin = -64 * BIT })
