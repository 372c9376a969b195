/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The alphabets of deflate (RFC 1951, 3.2.5). One holds the literals, the end of a block and the lengths of
 * matches, and the other holds distances. Here the second follows the first, so one array serves both. A
 * symbol for a length or a distance stands for a range, and *extra bits* pick the value from it. */

#include "base/macro.h"

#define DEFLATE_LENGTH_MIN 3U
#define DEFLATE_LENGTH_MAX 258U
#define DEFLATE_WINDOW 32768U

#define SYMBOL_END 256
#define SYMBOL_FIRST_LENGTH 257
#define SYMBOL_FIRST_DISTANCE 288
#define N_DISTANCE_SYMBOLS 30
#define N_DEFLATE_SYMBOLS (SYMBOL_FIRST_DISTANCE + N_DISTANCE_SYMBOLS)

/* A match, or with a distance of 0 the literal in `length`. */
typedef struct DeflateToken {
        uint16_t length, distance;
} DeflateToken;

typedef struct DeflateCounts {
        uint32_t of[N_DEFLATE_SYMBOLS];
} DeflateCounts;

static inline unsigned top_bit(uint32_t value) {
        return 31 - __builtin_clz(value);
}

static inline unsigned length_extra_bits(unsigned length) {
        return length == DEFLATE_LENGTH_MAX ? 0 : top_bit((length - DEFLATE_LENGTH_MIN) | 4) - 2;
}

static inline unsigned length_symbol(unsigned length) {
        unsigned extra = length_extra_bits(length);

        return SYMBOL_FIRST_LENGTH +
               (length == DEFLATE_LENGTH_MAX ? 28 : 4 * extra + ((length - DEFLATE_LENGTH_MIN) >> extra));
}

static inline unsigned distance_extra_bits(unsigned distance) {
        return top_bit((distance - 1) | 2) - 1;
}

static inline unsigned distance_symbol(unsigned distance) {
        unsigned extra = distance_extra_bits(distance);

        return SYMBOL_FIRST_DISTANCE + 2 * extra + ((distance - 1) >> extra);
}

static inline unsigned symbol_extra_bits(unsigned symbol) {
        if (symbol >= SYMBOL_FIRST_DISTANCE)
                return MAX((symbol - SYMBOL_FIRST_DISTANCE) / 2, 1U) - 1;
        return symbol >= SYMBOL_FIRST_LENGTH + 8 && symbol < SYMBOL_FIRST_LENGTH + 28
                       ? (symbol - SYMBOL_FIRST_LENGTH) / 4 - 1
                       : 0;
}
