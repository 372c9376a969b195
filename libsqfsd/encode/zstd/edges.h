/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds the matches that start at one position, and relaxes their edges.
 *
 * Problem. Which candidates match, and how far, is next to random. A branch for each of them, and a loop
 * over the lengths of each match, would be mispredicted several times at every position.
 *
 * Method. Most matches that win are a repeat, or the nearest copy of the first 3, 4 or 8 bytes. So all these
 * are compared, 32 bytes at once, whether they look promising or not. Only then is the finder asked for
 * longer ones. Each match makes its offer (prices.h) for the *short lengths* that it reaches, of which each
 * keeps the cheapest. In the end the edges of all short lengths are relaxed together. Longer ones are rare,
 * and are relaxed match by match.
 *
 * The loops of a fixed length have no branch, so that the compiler makes vector instructions of them. */

#include "encode/zstd/parse.h"
#include "encode/zstd/prices.h"

#define SEGMENT_MAX 4096 /* tuned; see parse.c */

#define N_SHORT_LENGTHS (2 * EDGE_LANES)
#define SHORT_LENGTH_MAX (MATCH_LENGTH_MIN + N_SHORT_LENGTHS - 1U)
#define COMPARED_MAX 32U /* by common_length_32() */
#define NO_OFFER UINT32_MAX

/* By position within a segment, the cheapest path that ends there with a match. */
typedef struct ZstdEdges {
        int32_t costs[SEGMENT_MAX + NICE_LENGTH + EDGE_LANES];    /* without the next literal length */
        uint32_t matches[SEGMENT_MAX + NICE_LENGTH + EDGE_LANES]; /* the length above the distance */
} ZstdEdges;

/* The position at which matches are wanted. */
typedef struct EdgeOrigin {
        const MatchFinder *finder;
        const ZstdPrices *prices;
        ZstdEdges *edges;
        int32_t position, at; /* in the block, and in the segment */
        int32_t cost;         /* of all before it, its literal length included */
        uint32_t limit;       /* of a match's length */
} EdgeOrigin;

/* Its length is at most COMPARED_MAX, and may pass the limit. */
typedef struct OfferedMatch {
        uint32_t length, offer;
} OfferedMatch;

static inline Match edges_match(const ZstdEdges *edges, int32_t at) {
        return (Match){ edges->matches[at] >> DISTANCE_BITS, edges->matches[at] & DISTANCE_MASK };
}

/* The first `n` become about as dear as COST_UNREACHED. */
static inline void edges_forget(ZstdEdges *edges, size_t n) {
        memset(edges->costs, COST_UNREACHED >> 24, n * sizeof(*edges->costs));
}

/* Relaxes the edges of EDGE_LANES lengths from `first` on, but none above `longest`. */
_always_inline_ void
relax_lanes(const EdgeOrigin *origin, const uint32_t offers[EDGE_LANES], int32_t first, int32_t longest) {
        const int32_t *prices = origin->prices->match_lengths + first, cost = origin->cost;
        int32_t *costs = origin->edges->costs + origin->at + first;
        uint32_t *matches = origin->edges->matches + origin->at + first;

#pragma GCC ivdep
        for (int32_t i = 0; i < EDGE_LANES; i++) {
                int32_t sum = cost + prices[i] + (int32_t) (offers[i] >> DISTANCE_BITS) * OFFER_PRICE_UNIT;
                uint32_t match = (uint32_t) (first + i) << DISTANCE_BITS | (offers[i] & DISTANCE_MASK);
                uint32_t wins = -((sum < costs[i]) & (first + i <= longest));

                costs[i] ^= (costs[i] ^ sum) & wins;
                matches[i] ^= (matches[i] ^ match) & wins;
        }
}

/* For those lengths of a match that are neither short nor reached by an earlier one, of `known` bytes. */
_always_inline_ void relax_long(const EdgeOrigin *origin, uint32_t offer, uint32_t known, uint32_t length) {
        uint32_t offers[EDGE_LANES], longest = MIN(length, (uint32_t) NICE_LENGTH);

        for (size_t i = 0; i < EDGE_LANES; i++)
                offers[i] = offer;
        for (uint32_t first = MAX(known, SHORT_LENGTH_MAX) + 1; first <= longest; first += EDGE_LANES)
                relax_lanes(origin, offers, first, longest);
}

/* Makes a match's offer for the first `n` short lengths. */
_always_inline_ void offer_short(uint32_t *restrict offers, size_t n, OfferedMatch match) {
        /* A window on this table hides the lengths that the match does not reach. */
        static const uint32_t masks[COMPARED_MAX + N_SHORT_LENGTHS] = {
                [COMPARED_MAX - MATCH_LENGTH_MIN + 1 ... COMPARED_MAX + N_SHORT_LENGTHS - 1] = NO_OFFER
        };
        const uint32_t *mask = masks + COMPARED_MAX - match.length;

        for (size_t i = 0; i < n; i++)
                offers[i] = MIN(offers[i], match.offer | mask[i]);
}

_always_inline_ OfferedMatch repeat_match(const EdgeOrigin *origin, const uint32_t repeats[3], unsigned i) {
        const uint8_t *here = origin->finder->data + origin->position;
        unsigned code = i > 0; /* as offset_code() gives */

        return (OfferedMatch){ common_length_32(here, here - repeats[i]),
                               origin->prices->offers[code] | repeats[i] };
}

/* The longest, and of equals the first. */
_always_inline_ OfferedMatch best_repeat(const EdgeOrigin *origin, const uint32_t repeats[3]) {
        uint32_t best = 0;

        /* From the top: the length, 2 less the index, and the distance. */
#pragma GCC unroll 3
        for (uint32_t i = 0; i < 3; i++)
                best = MAX(best, (repeat_match(origin, repeats, i).length << 2 | (2 - i)) << DISTANCE_BITS |
                                         repeats[i]);

        unsigned code = !(best & 2U << DISTANCE_BITS);
        return (OfferedMatch){ best >> (DISTANCE_BITS + 2),
                               origin->prices->offers[code] | (best & DISTANCE_MASK) };
}

/* A link of -1 gives a length of 0. To save a branch it is compared all the same, from the byte before the
 * finder's copy of the block, which is still within the finder's allocation. */
_always_inline_ OfferedMatch nearest_match(const EdgeOrigin *origin, const int32_t *links) {
        const uint8_t *data = origin->finder->data;
        int32_t link = links[origin->position];

        return (OfferedMatch){ common_length_32(data + origin->position, data + link) & -(link >= 0),
                               plain_offer(origin->prices, origin->position - link) };
}

/* Measures a match in full, and returns the longer of it and `longest`. */
_always_inline_ Match relax_if_longer(const EdgeOrigin *origin, OfferedMatch offered, Match longest) {
        const uint8_t *here = origin->finder->data + origin->position;
        Match match = { MIN(offered.length, origin->limit), offered.offer & DISTANCE_MASK };

        if (match.length == COMPARED_MAX && match.distance != longest.distance)
                match.length = common_length_padded(here, here - match.distance, origin->limit);
        if (match.length <= longest.length)
                return longest;

        relax_long(origin, offered.offer, longest.length, match.length);
        return match;
}

/* Tries the candidates that take no search. Returns the longest, without a distance if it is short. */
_always_inline_ Match offer_nearest(const EdgeOrigin *origin,
                                    const ZstdEffort *effort,
                                    const uint32_t repeats[3],
                                    uint32_t offers[N_SHORT_LENGTHS]) {
        OfferedMatch repeat = best_repeat(origin, repeats), three = {}, four = {}, eight = {};

        if (effort->parse.chance_length == 0) {
                three = nearest_match(origin, origin->finder->links3);
                four = nearest_match(origin, origin->finder->links4);

                /* This one passes over nearer matches of 5 to 7 bytes, which a search would find. */
                if (!effort->finds_all)
                        eight = nearest_match(origin, origin->finder->links8);
        }

        offer_short(offers, N_SHORT_LENGTHS, repeat);
        if (effort->finds_all) /* the first repeat is the cheapest, even where it is not the longest */
                offer_short(offers, N_SHORT_LENGTHS, repeat_match(origin, repeats, 0));
        offer_short(offers, EDGE_LANES, three);
        offer_short(offers, N_SHORT_LENGTHS, four);
        offer_short(offers, N_SHORT_LENGTHS, eight);

        /* If the first link's match is longer than 3, it is the second's too. */
        uint32_t length = MAX(MAX(repeat.length, MIN(three.length, 3U)), MAX(four.length, eight.length));
        if (MIN(length, origin->limit) <= SHORT_LENGTH_MAX)
                return (Match){ .length = MIN(length, origin->limit) };

        /* Several repeats may agree for all the bytes that were compared. */
        Match longest = { .length = SHORT_LENGTH_MAX };
        for (unsigned i = 0; i < 3 && repeat.length > SHORT_LENGTH_MAX; i++)
                longest = relax_if_longer(origin, repeat_match(origin, repeats, i), longest);
        longest = relax_if_longer(origin, four, longest);
        return relax_if_longer(origin, eight, longest);
}

/* Relaxes the edges of the matches at a position, and returns the longest, as offer_nearest() does. Each of
 * the repeats must be from 1 to the position. */
_always_inline_ Match relax_matches(const EdgeOrigin *origin,
                                    const ZstdEffort *effort,
                                    const uint32_t repeats[3]) {
        uint32_t offers[N_SHORT_LENGTHS];

        for (size_t i = 0; i < N_SHORT_LENGTHS; i++)
                offers[i] = NO_OFFER;

        Match longest = offer_nearest(origin, effort, repeats, offers);
        uint32_t known = MAX(MAX(longest.length, effort->parse.chance_length), (uint32_t) MATCH_LENGTH_MIN);

        for (int32_t steps = effort->parse.depth; known < origin->limit; known = longest.length) {
                Match match =
                        match_finder_longer(origin->finder, origin->position, known, origin->limit, &steps);
                if (match.length == 0)
                        break;

                uint32_t offer = plain_offer(origin->prices, match.distance);
                offer_short(offers, N_SHORT_LENGTHS,
                            (OfferedMatch){ MIN(match.length, COMPARED_MAX), offer });
                relax_long(origin, offer, longest.length, match.length);
                longest = match;
        }

        relax_lanes(origin, offers, MATCH_LENGTH_MIN, longest.length);
        relax_lanes(origin, offers + EDGE_LANES, MATCH_LENGTH_MIN + EDGE_LANES, longest.length);
        return longest;
}
