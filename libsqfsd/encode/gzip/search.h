/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds long matches in deflate's window where short ones abound.
 *
 * The terms and the idea are those of match-finder.h: the words of 3, 4 and 8 bytes are linked at every
 * position, and a longer match is sought on the chain of the word that ends where the known one failed. That
 * finder lists every length for an optimal parser. This one returns one match, and differs in three ways:
 *  - A link has 16 bits, which is enough for the window: the distance to the last such word, less one. It
 *    wraps, so a stale link may lead anywhere, but always backwards.
 *  - A longer match must be on the chain of *every* word of the known one. So the search changes to the last
 *    word's chain only if that looks sparser. In a sparse bitmap it thus follows the set bits, not the
 *    zeros.
 *  - The longer the known match, the more candidates are tried. The cost for each byte stays bounded. */

#include "encode/gzip/price.h"
#include "encode/match-finder.h"

/* What a match gains by covering one more byte. Tuned; a byte's average price did worse. */
#define PRICE_OF_BYTE (6 * PRICE_OF_BIT)

#define WINDOW_EFFORT 32 /* candidates for each 8 bytes of the known match; tuned */
#define WINDOW_HASH_BITS 15
#define WINDOW_LINK_REACH 65536 /* this much is readable before `data`, so that any link can be tried */

typedef struct WindowFinder {
        const uint8_t *data; /* the block, followed by a word of zeros */
        uint32_t size;
        uint16_t *links3, *links4, *links8;
        uint16_t (*heads)[1 << WINDOW_HASH_BITS]; /* for each width, at the start of the one allocation */
} WindowFinder;

uint64_t window_finder_memory(size_t capacity) VARIANT_SYMBOL(window_finder_memory);
int window_finder_init(WindowFinder *finder, size_t capacity) VARIANT_SYMBOL(window_finder_init);
void window_finder_done(WindowFinder *finder) VARIANT_SYMBOL(window_finder_done);
void window_finder_load(WindowFinder *finder, const uint8_t *block, size_t size)
        VARIANT_SYMBOL(window_finder_load);

static inline const uint16_t *last_word_link(const WindowFinder *finder, uint32_t position, uint32_t known) {
        return known >= 7 ? finder->links8 + position + known - 7 : finder->links4 + position + known - 3;
}

/* Whether a match's greater length makes up for the extra bits of its distance. */
static inline bool is_worth_distance(Match longer, Match shorter) {
        return (int) (longer.length - shorter.length) * PRICE_OF_BYTE >
               ((int) high_bit(longer.distance) - (int) high_bit(shorter.distance)) * PRICE_OF_BIT;
}

/* A match longer than `known`, which is 3 or more. Else `best`, which may be empty. */
_always_inline_ Match window_finder_improve(const WindowFinder *finder,
                                            uint32_t position,
                                            uint32_t known,
                                            Match best) {
        uint32_t limit = MIN(finder->size - position, DEFLATE_LENGTH_MAX);
        uint32_t window = MIN(position, DEFLATE_WINDOW);
        const uint8_t *here = finder->data + position;

        if (known >= limit)
                return best;

        const uint16_t *link = last_word_link(finder, position, known);
        for (uint32_t distance = *link + 1, n_tried = 1; distance <= window; n_tried++) {
                const uint8_t *candidate = here - distance;
                Match match = { 0, distance };

                if (peek_le32(here + known - 3) == peek_le32(candidate + known - 3))
                        match.length = common_length(here, candidate, limit);
                if (match.length > known) {
                        known = match.length;
                        if (best.length == 0 || is_worth_distance(match, best))
                                best = match;
                        if (known == limit)
                                break;

                        const uint16_t *other = last_word_link(finder, position, known);
                        bool is_sparser = *other > *link;
                        link = is_sparser ? other : link;
                        distance = is_sparser ? 0 : distance;
                }
                if (n_tried > known * WINDOW_EFFORT / 8 + 1)
                        break;
                distance += *(link - distance) + 1;
        }
        return best;
}

/* The best match found at a position, or one of length 0. The nearest word of each width is compared without
 * a branch, as whether it matches cannot be predicted. */
_always_inline_ Match window_finder_find(const WindowFinder *finder, uint32_t position) {
        uint32_t limit = MIN(finder->size - position, DEFLATE_LENGTH_MAX);
        uint32_t window = MIN(position, DEFLATE_WINDOW);
        const uint8_t *here = finder->data + position;
        uint32_t distance3 = finder->links3[position] + 1, distance4 = finder->links4[position] + 1;
        uint32_t fails3 = (peek_le32(here) ^ peek_le32(here - distance3)) << 8 | (distance3 > window);
        uint32_t fails4 = (peek_le32(here) ^ peek_le32(here - distance4)) | (distance4 > window);

        if (MIN(fails3, fails4) != 0 || limit < DEFLATE_LENGTH_MIN)
                return (Match){};
        if (fails4)
                return (Match){ DEFLATE_LENGTH_MIN, distance3 };

        uint32_t distance8 = finder->links8[position] + 1;
        uint64_t fails8 = (peek_le64(here) ^ peek_le64(here - distance8)) | (distance8 > window);
        uint32_t distance = fails8 ? distance4 : distance8;
        Match nearest = { common_length(here, here - distance, limit), distance };

        return window_finder_improve(finder, position, nearest.length, nearest);
}
