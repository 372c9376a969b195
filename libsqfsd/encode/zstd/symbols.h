/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The symbols of zstd's entropy stage (RFC 8878). */

#define ZSTD_STATIC_LINKING_ONLY
#include <string.h>
#include <zstd.h>

#include "encode/path.h"

/* Where each of the four alphabets starts in a histogram. */
enum {
        SYMBOLS_LITERAL = 0,
        SYMBOLS_RUN = SYMBOLS_LITERAL + 256, /* the number of literals before a match */
        SYMBOLS_LENGTH = SYMBOLS_RUN + 36,
        SYMBOLS_OFFSET = SYMBOLS_LENGTH + 53,
        _SYMBOLS_MAX = SYMBOLS_OFFSET + 21,
};

typedef struct Histogram {
        uint32_t counts[_SYMBOLS_MAX];
} Histogram;

static inline unsigned run_code(uint32_t run) {
        if (run < 16)
                return run;
        if (run < 24)
                return 8 + run / 2;
        if (run < 32)
                return 14 + run / 4;
        if (run < 64)
                return MIN(18 + run / 8, 24U);
        return 19 + high_bit(run);
}

static inline unsigned run_extra_bits(unsigned code) {
        static const uint8_t bits[] = { 1, 1, 1, 1, 2, 2, 3, 3, 4 };

        return code < 16 ? 0 : code < 25 ? bits[code - 16] : code - 19;
}

static inline unsigned length_code(uint32_t length) {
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

static inline unsigned length_extra_bits(unsigned code) {
        static const uint8_t bits[] = { 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5 };

        return code < 32 ? 0 : code < 43 ? bits[code - 32] : code - 36;
}

/* A sequence's `rep` field, which the library ignores, holds its offset code. */
static inline void
histogram_add_sequence(Histogram *histogram, const ZSTD_Sequence *sequence, uint32_t weight) {
        histogram->counts[SYMBOLS_RUN + run_code(sequence->litLength)] += weight;
        histogram->counts[SYMBOLS_LENGTH + length_code(sequence->matchLength)] += weight;
        histogram->counts[SYMBOLS_OFFSET + sequence->rep] += weight;
}

static inline void
histogram_add_literals(Histogram *histogram, const uint8_t *literals, size_t n, uint32_t weight) {
        for (size_t i = 0; i < n; i++)
                histogram->counts[SYMBOLS_LITERAL + literals[i]] += weight;
}
