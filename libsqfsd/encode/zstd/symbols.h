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

/* Where each of the four alphabets starts in a histogram. */
enum {
        SYMBOLS_LITERAL = 0,
        SYMBOLS_LITERAL_LENGTH = SYMBOLS_LITERAL + 256,
        SYMBOLS_MATCH_LENGTH = SYMBOLS_LITERAL_LENGTH + 36,
        SYMBOLS_OFFSET = SYMBOLS_MATCH_LENGTH + 53,
        _SYMBOLS_MAX = SYMBOLS_OFFSET + 21, /* those that a block of 1 MiB can need */
};

typedef struct ZstdHistogram {
        uint32_t counts[_SYMBOLS_MAX];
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

/* A sequence's `rep` field, which the library ignores, holds its offset code. */
static inline void
histogram_add_sequence(ZstdHistogram *histogram, const ZSTD_Sequence *sequence, uint32_t weight) {
        histogram->counts[SYMBOLS_LITERAL_LENGTH + literal_length_code(sequence->litLength)] += weight;
        histogram->counts[SYMBOLS_MATCH_LENGTH + match_length_code(sequence->matchLength)] += weight;
        histogram->counts[SYMBOLS_OFFSET + sequence->rep] += weight;
}

static inline void
histogram_add_literals(ZstdHistogram *histogram, const uint8_t *literals, size_t n, uint32_t weight) {
        for (size_t i = 0; i < n; i++)
                histogram->counts[SYMBOLS_LITERAL + literals[i]] += weight;
}
