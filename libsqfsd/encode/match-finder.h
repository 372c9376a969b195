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
 * of the first word would hold every candidate that is merely as good; this one holds few of them.
 *
 * A *run* is a stretch that repeats with a short *period*, like pixels of one colour. It puts a candidate on
 * the chain for each period, and these would use up the search. So before a short step along a chain, the
 * search measures the run, tries only the candidate that lines up best, and goes on from the run's start.
 *
 * Invariants:
 *  - Links lead strictly backwards, and a negative one ends the chain.
 *  - Equal hashes prove nothing. Every match that is returned has been compared, and lies within the window.
 *  - A search changes nothing, so positions may be searched in any order, or again.
 *  - The copy of the block is followed by zeros, so that whole words can be read at its end. Lengths are cut
 *    to the caller's limit, which must not pass the end. */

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
        uint8_t *data;                     /* the copy of the block */
        int32_t *links2;                   /* only if `pairs` were asked for */
        int32_t *links3, *links4, *links8; /* by position */
        int32_t *heads;                    /* while links are made, the last position with each hash */
        uint32_t window;                   /* the longest distance */
} MatchFinder;

uint64_t match_finder_memory(size_t capacity, bool pairs) VARIANT_SYMBOL(match_finder_memory);

int match_finder_init(MatchFinder *finder, size_t capacity, uint32_t window, bool pairs)
        VARIANT_SYMBOL(match_finder_init);
void match_finder_done(MatchFinder *finder) VARIANT_SYMBOL(match_finder_done);
void match_finder_load(MatchFinder *finder, const uint8_t *block, size_t size)
        VARIANT_SYMBOL(match_finder_load);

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

/* Of the candidates that lie in one run. */
typedef struct RunCandidates {
        int32_t best, first;
} RunCandidates;

/* For match_finder_search(): `candidate` is on the chain of the 8 bytes before `end`, counted from a
 * match's start, and the next one is `period` before it. Both are in the window, and so is the best. */
RunCandidates match_finder_cross_run(const MatchFinder *finder,
                                     int32_t position,
                                     uint32_t limit,
                                     int32_t end,
                                     int32_t candidate,
                                     int32_t period) VARIANT_SYMBOL(match_finder_cross_run);

/* Lists matches longer than `known` and no longer than `limit`, each longer than the last. Outside runs,
 * each is the nearest match for the lengths that the one before it does not reach. `depth` bounds the
 * candidates of the whole search. */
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
                uint32_t length =
                        candidate >= lowest ? common_length(here, finder->data + candidate, limit) : 0;

                if (length >= MATCH_LENGTH_MIN)
                        ret[n++] = (Match){ length, position - candidate };
                known = MAX(length, MATCH_LENGTH_MIN);
        }

        /* `shift` is where the word that ends with byte `known` starts. */
        while (known < limit && n < MATCHES_MAX) {
                const int32_t *links = known >= 7 ? finder->links8 + known - 7 : finder->links4 + known - 3;
                int32_t shift = known >= 7 ? known - 7 : known - 3, candidate;
                int32_t from = position;
                uint32_t length;

                do {
                        candidate = links[from] - shift;
                        if (candidate < lowest || depth-- == 0)
                                return n;

                        int32_t next = links[candidate] - shift;
                        from = candidate;
                        if (known >= RUN_KNOWN_MIN && candidate - next <= RUN_PERIOD_MAX && next >= lowest) {
                                RunCandidates run = match_finder_cross_run(
                                        finder, position, limit, known + 1, candidate, candidate - next);

                                candidate = run.best;
                                from = run.first;
                        }
                        length = common_length(here, finder->data + candidate, limit);
                } while (length <= known);

                ret[n++] = (Match){ length, position - candidate };
                known = length;
        }
        return n;
}
