/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds the matches that the nearest earlier words lead to, a *stretch* of the block at a time.
 *
 * Problem. Walking hash chains costs a mispredicted branch for each few candidates, and comparing even one
 * candidate at every position takes more time than all the rest of the encoder.
 *
 * Method. Each position gets one *candidate*: the nearest earlier copy of its 5 bytes, or else of its 3. The
 * hash tables also hold a word's first two bytes, so that is known without a look at the copy. Neighbours
 * with the same distance lie in one match, and only the first of them is compared. It is compared backwards
 * too. So a long match is found if any one of its words leads to it, which stands in for the walk.
 * Where a few words are very common, as in markup, the copy of a *long word* of 10 bytes can come first.
 *
 * Invariants:
 *  - A candidate lies within the window and the block. It is only likely to match.
 *  - A match may start before its stretch. It may end after it, and in the zeros that follow the block. */

#include "encode/gzip/writer.h"

#define PROBE_LENGTH 32     /* bytes that are compared at once, in either direction */
#define NEAREST_PADDING 320 /* zeros after the block. A probe's length before it must be readable too. */

/* Tuned. A bit more for the narrow words gives 0.1% in size, and takes 5% more time. */
#define WIDE_HASH_BITS 15
#define NARROW_HASH_BITS 13

/* A *place* is a position counted from the start of the stretch. */
typedef struct NearestMatch {
        int16_t start;
        uint16_t end;
} NearestMatch;

typedef struct NearestFinder {
        const uint8_t *data;
        bool has_long_words;

        /* For each hash, the last position that had it, plus that word's first two bytes times 2^16. */
        uint32_t wide_heads[1 << WIDE_HASH_BITS], narrow_heads[1 << NARROW_HASH_BITS];
        uint32_t long_heads[1 << WIDE_HASH_BITS];

        /* A 0, and then the distance of each place's candidate. One outside the window means none. */
        uint32_t distances[1 + STRETCH_SIZE];

        uint16_t places[STRETCH_SIZE + 8];  /* the places that were compared, in order */
        NearestMatch matches[STRETCH_SIZE]; /* and what was found there */
        uint16_t set_bits[256][8];          /* of each byte */
} NearestFinder;

void nearest_finder_init(NearestFinder *finder) VARIANT_SYMBOL(nearest_finder_init);
void nearest_finder_load(NearestFinder *finder, const uint8_t *block, bool has_long_words)
        VARIANT_SYMBOL(nearest_finder_load);

/* Takes each stretch once, in order, and returns the number of `matches`. Each ends at most PROBE_LENGTH
 * after its place, so one of that length may go on. */
size_t nearest_finder_search(NearestFinder *finder, size_t base, size_t size)
        VARIANT_SYMBOL(nearest_finder_search);

static inline uint32_t nearest_finder_distance(const NearestFinder *finder, size_t place) {
        return finder->distances[1 + place];
}
