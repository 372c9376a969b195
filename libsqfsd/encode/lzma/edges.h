/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How the LZMA parser stores and relaxes the edges of encode/path.h. */

#include "encode/path.h"

/* The last match of a path, stored at the position where it ends:
 *
 *     bits 63-32   the cost of the whole path
 *     bits 31-30   flags for the parser's own use
 *     bits 29-20   the match's length
 *     bits 19-0    its distance, which is below the largest block size
 *
 * So relaxing is one MIN() with no branch, and two parts of an edge are put together by adding them. */
typedef uint64_t PathEdge;

#define PATH_EDGE(cost, length, distance) ((uint64_t) (cost) << 32 | (uint64_t) (length) << 20 | (distance))
#define EDGE_LENGTH_MAX 0x3ff

static inline int32_t edge_cost(PathEdge edge) {
        return edge >> 32;
}

static inline Match edge_match(PathEdge edge) {
        return (Match){ .length = edge >> 20 & EDGE_LENGTH_MAX, .distance = edge & 0xfffff };
}

static inline void edges_clear(PathEdge *edges, size_t n) {
        for (size_t i = 0; i < n; i++)
                edges[i] = PATH_EDGE(COST_UNREACHED, 0, 0);
}

/* Relaxes the edges of one match, cut off at each length from `shortest` to `longest`. `edges` starts where
 * the match does. `base` holds the distance and all of the cost but the length's price; `lengths` holds each
 * length with that price. */
static inline void
edges_relax(PathEdge *edges, const PathEdge *lengths, PathEdge base, uint32_t shortest, uint32_t longest) {
        for (size_t length = shortest; length <= longest; length++) {
                PathEdge edge = base + lengths[length];
                edges[length] = MIN(edges[length], edge);
        }
}
