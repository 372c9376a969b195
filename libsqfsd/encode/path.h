/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the parsers in this folder share. Each walks a block from front to back and keeps, for every
 * position, the cheapest way to get there with a match and the cheapest way with a literal. From the end,
 * the way back is then the cheapest way to write the block. */

#include "encode/match-finder.h"

/* Costs are in 1/256 of a bit. */
#define BIT 256

/* How hard a parser tries. */
typedef struct Effort {
        uint32_t depth; /* the candidates that one search looks at */

        /* What starts at one position can as well start at the next. So a position is passed over if a match
         * reaches the next one for no more than this above its own cost. That spares most of the searches.
         */
        int32_t skip_margin;
} Effort;

#define EFFORT_THOROUGH ((Effort){ .depth = 512, .skip_margin = -64 * BIT })

/* A match that ends at some position: from the top down, the cost up to there, two bits for a parser's own
 * use, its length and its distance. Of two arrivals the smaller number is the better one. */
typedef uint64_t Arrival;

#define COST_UNREACHED 0x3fffffff
#define ARRIVAL(cost, length, distance) ((uint64_t) (cost) << 32 | (uint64_t) (length) << 20 | (distance))
#define ARRIVAL_LENGTH_MAX 0x3ff

static inline int32_t arrival_cost(Arrival arrival) {
        return arrival >> 32;
}

static inline Match arrival_match(Arrival arrival) {
        return (Match){ .length = arrival >> 20 & ARRIVAL_LENGTH_MAX, .distance = arrival & 0xfffff };
}

static inline void arrivals_clear(Arrival *arrivals, size_t n) {
        for (size_t i = 0; i < n; i++)
                arrivals[i] = ARRIVAL(COST_UNREACHED, 0, 0);
}

/* Offers a match at a range of lengths. `arrivals` starts where the match does, and `lengths` holds each
 * length with its price. */
static inline void arrivals_offer(
        Arrival *arrivals, const Arrival *lengths, Arrival base, uint32_t shortest, uint32_t longest) {
        for (size_t length = shortest; length <= longest; length++) {
                Arrival arrival = base + lengths[length];
                arrivals[length] = MIN(arrivals[length], arrival);
        }
}

static inline unsigned high_bit(uint32_t value) {
        return 31 - __builtin_clz(value);
}

/* log2() in costs, good to a hundredth of a bit. Integers keep it the same on every processor. */
static inline uint32_t log2_cost(uint32_t value) {
        unsigned whole = high_bit(value);
        uint32_t fraction = value << (31 - whole) >> 23 & 0xff;

        return whole * BIT + fraction + (fraction * (256 - fraction) * 89 >> 16);
}
