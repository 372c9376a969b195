/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds earlier copies of the bytes at any position of one block.
 *
 * Problem. The libraries' finders serve streams. They keep a tree, which must be updated at every position,
 * so they pay for a search whether the parser wants one or not. Our parsers want few.
 *
 * Method. A block is all there from the start. So one tight pass for each of the widths 3, 4 and 8 hashes
 * the *word* of that many bytes at every position, and *links* the position to the last one with the same
 * hash. Following the links gives a *hash chain* of *candidates*, the nearest first. After that, a position
 * that nobody asks about costs nothing. A fourth pass links *pairs*, the words of 2 bytes, if asked to.
 *
 * A search looks for ever longer matches. Say that it knows one of 10 bytes. Any longer one must also hold
 * byte 10, counted from 0, at which the known one failed. So the search follows the chain of the word that
 * *ends* with that byte, here bytes 3 to 10, and steps back by 3 to where the match would start. The chain
 * of the first word holds every candidate that is merely as good; this one mostly holds fewer. But a longer
 * match is on both, so the search follows both at once, and ends with the shorter. The processor waits for
 * two links no longer than for one.
 *
 * Words that only share a hash lengthen the chains. A *tagged* finder compares more bits of the hash, and
 * ends a chain there. So nearly every link leads to a match, but some far matches are lost. That saved a
 * fifth of zstd's time for 0.2% in size.
 *
 * A *run* is a stretch that repeats with a short *period*, like pixels of one colour. It puts a candidate on
 * the chain for each period, and these would use up the search. So before a short step along a chain, the
 * search measures the run, tries only the candidate that lines up best, and goes on from the run's start.
 *
 * Invariants:
 *  - Links lead strictly backwards, and a negative one ends the chain.
 *  - Equal hashes prove nothing. Every match that is returned has been compared, and lies within the window.
 *  - A search changes nothing, so positions may be searched in any order, or again.
 *  - The copy of the block is followed by zeros, so that whole vectors can be read at its end. Lengths
 *    are cut to the caller's limit, which must not pass the end. */

#include "base/bytes.h"
#include "encode/variant.h"

#define MATCH_LENGTH_MIN 3 /* zstd's shortest; for 2 bytes see match_finder_pair() */
#define MATCHES_MAX 16     /* from one search; tuned */

/* Tuned. Runs are crossed once a match is this long, which must be 7 or more, and up to this period. */
#define RUN_KNOWN_MIN 16
#define RUN_PERIOD_MAX 32

typedef struct Match {
        uint32_t length, distance;
} Match;

typedef struct MatchFinder {
        uint8_t *data;                     /* the copy of the block; the byte before it is readable */
        int32_t *links2;                   /* only if `pairs` were asked for */
        int32_t *links3, *links4, *links8; /* by position */
        uint32_t *heads;                   /* while links are made, the last position with each hash */
        uint32_t window;                   /* the longest distance */
        bool tagged;                       /* may be set before a block is loaded; see above */
} MatchFinder;

uint64_t match_finder_memory(size_t capacity, bool pairs) VARIANT_SYMBOL(match_finder_memory);

int match_finder_init(MatchFinder *finder, size_t capacity, uint32_t window, bool pairs)
        VARIANT_SYMBOL(match_finder_init);
void match_finder_done(MatchFinder *finder) VARIANT_SYMBOL(match_finder_done);
void match_finder_load(MatchFinder *finder, const uint8_t *block, size_t size)
        VARIANT_SYMBOL(match_finder_load);

/* How many bytes agree before one differs, up to the limit. It may read 7 bytes past that. */
static inline uint32_t common_length(const uint8_t *a, const uint8_t *b, uint32_t limit) {
        for (uint32_t length = 0; length < limit; length += 8) {
                uint64_t difference = peek_le64(a + length) ^ peek_le64(b + length);
                if (difference != 0)
                        return MIN(length + __builtin_ctzll(difference) / 8, limit);
        }
        return limit;
}

/* How many of the first 32 bytes agree before one differs. */
static inline uint32_t common_length_32(const uint8_t *a, const uint8_t *b) {
#if VECTORS_AVX2
        __m256i equal = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *) a),
                                          _mm256_loadu_si256((const void *) b));

        return _tzcnt_u32(~_mm256_movemask_epi8(equal));
#elif VECTORS_NEON && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        /* Narrowing leaves four bits for each byte. */
        for (uint32_t length = 0; length < 32; length += 16) {
                uint16x8_t equal =
                        vreinterpretq_u16_u8(vceqq_u8(vld1q_u8(a + length), vld1q_u8(b + length)));
                uint64_t difference = ~vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(equal, 4)), 0);

                if (difference != 0)
                        return length + __builtin_ctzll(difference) / 4;
        }
        return 32;
#else
        return common_length(a, b, 32);
#endif
}

/* Like common_length(), but may read 32 bytes past the limit, as the finder's copy of the block allows. */
static inline uint32_t common_length_padded(const uint8_t *a, const uint8_t *b, uint32_t limit) {
        uint32_t length = common_length_32(a, b);

        for (uint32_t step = length; __builtin_expect(step == 32, 0) && length < limit; length += step)
                step = common_length_32(a + length, b + length);
        return MIN(length, limit);
}

/* The same, if the result is above `known`, which must be below the limit. Else it may be too low. In a long
 * table of equal rows, every candidate agrees up to byte `known`, and comparing each so far is quadratic. */
static inline uint32_t
common_length_if_above(const uint8_t *a, const uint8_t *b, uint32_t known, uint32_t limit) {
        uint32_t length = common_length_32(a, b);

        if (__builtin_expect(length == 32, 0) && length < limit && a[known] == b[known])
                return length + common_length_padded(a + length, b + length, limit - length);
        return MIN(length, limit);
}

/* The distance to the last copy of two bytes, or 0. */
static inline uint32_t match_finder_pair(const MatchFinder *finder, int32_t position, int32_t window) {
        int32_t candidate = finder->links2[position];

        if (candidate < MAX(position - window, 0) ||
            peek_le16(finder->data + candidate) != peek_le16(finder->data + position))
                return 0;
        return position - candidate;
}

/* Of the candidates that lie in one run. */
typedef struct RunCandidates {
        int32_t best, first;
} RunCandidates;

/* For match_finder_longer(): `candidate` is on the chain of the 8 bytes before `end`, counted from a
 * match's start, and the next one is `period` before it. Both are in the window, and so is the best. */
RunCandidates match_finder_cross_run(const MatchFinder *finder,
                                     int32_t position,
                                     uint32_t limit,
                                     int32_t end,
                                     int32_t candidate,
                                     int32_t period) VARIANT_SYMBOL(match_finder_cross_run);

/* Finds a match longer than `known`, which must be 3 or more and below `limit`, or else returns a length of
 * 0. Outside runs it is the nearest. Each step along the chains takes one from `steps`. */
_always_inline_ Match match_finder_longer(
        const MatchFinder *finder, int32_t position, uint32_t known, uint32_t limit, int32_t *steps) {
        const uint8_t *data = finder->data, *here = data + position;
        int32_t lowest = MAX(position - (int32_t) finder->window, 0);

        /* `shift` is where the word that ends with byte `known` starts. */
        const int32_t *links = known >= 7 ? finder->links8 : finder->links4;
        int32_t shift = known - (known >= 7 ? 7 : 3);
        int32_t by_first = links[position], by_last = links[position + shift] - shift;

        /* None of the three may be negative. One test for all makes one branch to mispredict. */
        while (((by_first - lowest) | (by_last - lowest) | --*steps) >= 0) {
                int32_t next = links[by_last + shift] - shift;

                if (__builtin_expect(known >= RUN_KNOWN_MIN && by_last - next <= RUN_PERIOD_MAX, 0) &&
                    next >= lowest) {
                        RunCandidates run = match_finder_cross_run(finder, position, limit, known + 1,
                                                                   by_last, by_last - next);

                        by_last = run.best;
                        next = links[run.first + shift] - shift;
                }

                uint32_t first = common_length_if_above(here, data + by_first, known, limit);
                uint32_t last = common_length_if_above(here, data + by_last, known, limit);
                if (MAX(first, last) > known)
                        return (Match){ MAX(first, last), position - (first >= last ? by_first : by_last) };

                by_first = links[by_first];
                by_last = next;
        }
        return (Match){};
}

/* Lists matches longer than `known` and no longer than `limit`, each longer than the last. Outside runs,
 * each is the nearest match for the lengths that the one before it does not reach. `depth` bounds the
 * steps of the whole search. */
static inline size_t match_finder_search(const MatchFinder *finder,
                                         int32_t position,
                                         uint32_t known,
                                         uint32_t limit,
                                         uint32_t depth,
                                         Match ret[MATCHES_MAX]) {
        const uint8_t *here = finder->data + position;
        int32_t lowest = MAX(position - (int32_t) finder->window, 0);
        size_t n = 0;

        /* For three bytes, only the nearest candidate is tried. */
        if (known < MATCH_LENGTH_MIN) {
                int32_t candidate = finder->links3[position];
                uint32_t length = candidate >= lowest
                                          ? common_length_padded(here, finder->data + candidate, limit)
                                          : 0;

                if (length >= MATCH_LENGTH_MIN)
                        ret[n++] = (Match){ length, position - candidate };
                known = MAX(length, MATCH_LENGTH_MIN);
        }

        for (int32_t steps = depth; known < limit && n < MATCHES_MAX; known = ret[n++].length) {
                ret[n] = match_finder_longer(finder, position, known, limit, &steps);
                if (ret[n].length == 0)
                        break;
        }
        return n;
}
