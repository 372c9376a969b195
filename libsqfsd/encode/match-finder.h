/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds earlier copies of the bytes at any position of one block.
 *
 * The libraries' finders serve streams: they keep a tree, and pay for a search at every position, wanted or
 * not. A block is all there from the start, so three tight passes link each position to the last one with
 * the same 3, 4 and 8 bytes, and a position that nobody asks about costs nothing more. */

#include "base/bytes.h"

#define MATCH_LENGTH_MIN 3
#define MATCHES_MAX 16

typedef struct Match {
        uint32_t length, distance;
} Match;

typedef struct MatchFinder {
        uint8_t *data;   /* a copy of the block, padded so that whole words can be read at its end */
        int32_t *links2; /* on request */
        int32_t *links3, *links4, *links8; /* negative where there is no earlier position */
        int32_t *heads;
        uint32_t window;
} MatchFinder;

uint64_t match_finder_memory(size_t capacity, bool pairs);

int match_finder_init(MatchFinder *finder, size_t capacity, uint32_t window, bool pairs);
void match_finder_done(MatchFinder *finder);
void match_finder_load(MatchFinder *finder, const uint8_t *block, size_t size);

static inline uint32_t common_length(const uint8_t *a, const uint8_t *b, uint32_t limit) {
        for (uint32_t length = 0; length < limit; length += 8) {
                uint64_t difference = peek_le64(a + length) ^ peek_le64(b + length);
                if (difference != 0)
                        return MIN(length + __builtin_ctzll(difference) / 8, limit);
        }
        return limit;
}

/* The distance to the last copy of two bytes, or 0. */
static inline uint32_t match_finder_pair(const MatchFinder *finder, int32_t position, int32_t window) {
        int32_t candidate = finder->links2[position];

        if (candidate < MAX(position - window, 0) ||
            peek_le16(finder->data + candidate) != peek_le16(finder->data + position))
                return 0;
        return position - candidate;
}

/* Lists matches longer than `known` and no longer than `limit`, each longer and further off than the last.
 */
static inline size_t match_finder_search(const MatchFinder *finder,
                                         int32_t position,
                                         uint32_t known,
                                         uint32_t limit,
                                         uint32_t depth,
                                         Match ret[MATCHES_MAX]) {
        const uint8_t *here = finder->data + position;
        int32_t lowest = MAX(position - (int32_t) finder->window, 0);
        size_t n = 0;

        if (known < MATCH_LENGTH_MIN) {
                int32_t candidate = finder->links3[position];
                uint32_t length =
                        candidate >= lowest ? common_length(here, finder->data + candidate, limit) : 0;

                if (length >= MATCH_LENGTH_MIN)
                        ret[n++] = (Match){ length, position - candidate };
                known = MAX(length, MATCH_LENGTH_MIN);
        }

        /* A longer match must hold the byte at which the last one failed. Few places share the word that
         * ends with that byte, so its chain is the one to follow. */
        while (known < limit && n < MATCHES_MAX) {
                const int32_t *links = known >= 7 ? finder->links8 + known - 7 : finder->links4 + known - 3;
                int32_t shift = known >= 7 ? known - 7 : known - 3, candidate = position;
                uint32_t length;

                do {
                        candidate = links[candidate] - shift;
                        if (candidate < lowest || depth-- == 0)
                                return n;
                        length = common_length(here, finder->data + candidate, limit);
                } while (length <= known);

                ret[n++] = (Match){ length, position - candidate };
                known = length;
        }
        return n;
}
