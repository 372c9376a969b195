/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The symbols of zstd's entropy stage. Every number here is fixed by the format (RFC 8878).
 *
 * zstd writes *sequences*: some literals, perhaps none, and then a match. Four alphabets spell them, each
 * with an entropy table of its own: literals, literal lengths, match lengths and offsets. In the last three,
 * a symbol is a *code* for a range of values, and *extra bits*, stored as they are, pick the value.
 * An *offset* is how zstd writes a match's distance; see offset_code() in parse.c. */

#define ZSTD_STATIC_LINKING_ONLY
#include <string.h>
#include <zstd.h>

#include "encode/path.h"

#define N_LITERAL_LENGTH_CODES 36
#define N_MATCH_LENGTH_CODES 53
#define N_OFFSET_CODES 21 /* those that a block of 1 MiB can need */

/* Where each of the four alphabets starts in a histogram. */
enum {
        SYMBOLS_LITERAL = 0,
        SYMBOLS_LITERAL_LENGTH = SYMBOLS_LITERAL + 256,
        SYMBOLS_MATCH_LENGTH = SYMBOLS_LITERAL_LENGTH + N_LITERAL_LENGTH_CODES,
        SYMBOLS_OFFSET = SYMBOLS_MATCH_LENGTH + N_MATCH_LENGTH_CODES,
        _SYMBOLS_MAX = SYMBOLS_OFFSET + N_OFFSET_CODES,
};

typedef struct ZstdHistogram {
        uint32_t counts[(_SYMBOLS_MAX + 7) / 8 * 8]; /* whole vectors */
} ZstdHistogram;

static inline unsigned literal_length_code(uint32_t length) {
        if (length < 16)
                return length;
        if (length < 24)
                return 8 + length / 2;
        if (length < 32)
                return 14 + length / 4;
        if (length < 64)
                return MIN(18 + length / 8, 24U);
        return 19 + high_bit(length);
}

static inline unsigned literal_length_extra_bits(unsigned code) {
        static const uint8_t bits[] = { 1, 1, 1, 1, 2, 2, 3, 3, 4 };

        return code < 16 ? 0 : code < 25 ? bits[code - 16] : code - 19;
}

static inline unsigned match_length_code(uint32_t length) {
        uint32_t value = length - 3;

        if (value < 32)
                return value;
        if (value < 40)
                return 16 + value / 2;
        if (value < 48)
                return 26 + value / 4;
        if (value < 64)
                return 32 + value / 8;
        if (value < 128)
                return MIN(36 + value / 16, 42U);
        return 36 + high_bit(value);
}

static inline unsigned match_length_extra_bits(unsigned code) {
        static const uint8_t bits[] = { 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5 };

        return code < 32 ? 0 : code < 43 ? bits[code - 32] : code - 36;
}

/* The format numbers a distance that is no repeat as itself plus 3. The code is the highest bit of that
 * number, and is also the count of its extra bits. */
static inline unsigned plain_offset_code(uint32_t distance) {
        return high_bit(distance + 3);
}

static inline void
histogram_add(ZstdHistogram *restrict sum, const ZstdHistogram *restrict other, uint32_t weight) {
        for (size_t i = 0; i < ELEMENTSOF(sum->counts); i++)
                sum->counts[i] += other->counts[i] * weight;
}

static inline void histogram_add_literals(ZstdHistogram *histogram, const uint8_t *literals, size_t n) {
#pragma GCC unroll 4
        for (size_t i = 0; i < n; i++)
                histogram->counts[SYMBOLS_LITERAL + literals[i]]++;
}
