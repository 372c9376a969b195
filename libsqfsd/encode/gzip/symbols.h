/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The alphabets of deflate (RFC 1951, 3.2.5). One holds the literals, the end of a block and the lengths of
 * matches, and the other holds distances. Here the second follows the first, so one array serves both. A
 * symbol for a length or a distance stands for a range, and *extra bits* pick the value from it. */

#include "encode/logarithm.h"

#define DEFLATE_LENGTH_MIN 3U
#define DEFLATE_LENGTH_MAX 258U
#define DEFLATE_WINDOW 32768U

#define SYMBOL_END 256
#define SYMBOL_FIRST_LENGTH 257
#define SYMBOL_FIRST_DISTANCE 288
#define N_DISTANCE_SYMBOLS 30
#define N_DEFLATE_SYMBOLS (SYMBOL_FIRST_DISTANCE + N_DISTANCE_SYMBOLS)

/* A match or a literal. From the top, it holds the length, the distance's symbol and the distance's extra
 * bits. A literal is a length of 1 with its own symbol, so that one path without a branch serves both. */
typedef uint32_t DeflateToken;

#define TOKEN_SYMBOL_SHIFT 13
#define TOKEN_LENGTH_SHIFT 22

typedef struct DeflateCounts {
        uint32_t of[N_DEFLATE_SYMBOLS];
} DeflateCounts;

static inline unsigned length_extra_bits(unsigned length) {
        return length == DEFLATE_LENGTH_MAX ? 0 : high_bit((length - DEFLATE_LENGTH_MIN) | 4) - 2;
}

static inline unsigned length_symbol(unsigned length) {
        unsigned extra = length_extra_bits(length);

        return SYMBOL_FIRST_LENGTH +
               (length == DEFLATE_LENGTH_MAX ? 28 : 4 * extra + ((length - DEFLATE_LENGTH_MIN) >> extra));
}

static inline unsigned distance_extra_bits(unsigned distance) {
        return high_bit((distance - 1) | 2) - 1;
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

static inline unsigned symbol_first_distance(unsigned symbol) {
        unsigned extra = symbol_extra_bits(symbol);

        return ((symbol - SYMBOL_FIRST_DISTANCE - 2 * extra) << extra) + 1;
}

static inline DeflateToken literal_token(uint8_t byte) {
        return 1 << TOKEN_LENGTH_SHIFT | byte << TOKEN_SYMBOL_SHIFT;
}

static inline DeflateToken match_token(unsigned length, unsigned distance) {
        return length << TOKEN_LENGTH_SHIFT | distance_symbol(distance) << TOKEN_SYMBOL_SHIFT |
               ((distance - 1) & ((1U << distance_extra_bits(distance)) - 1));
}

static inline unsigned token_length(DeflateToken token) {
        return token >> TOKEN_LENGTH_SHIFT;
}

static inline unsigned token_symbol(DeflateToken token) {
        return token % (1U << TOKEN_LENGTH_SHIFT) >> TOKEN_SYMBOL_SHIFT;
}

static inline unsigned token_extra(DeflateToken token) {
        return token % (1U << TOKEN_SYMBOL_SHIFT);
}
