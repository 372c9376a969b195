/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* lz4's block format. A block is a list of *sequences*: a token, literals, and a match with a distance of
 * two bytes. Each half of the token holds a length, and extra bytes follow for one that does not fit. */

#include "base/bytes.h"

#define MATCH_MIN 4
#define DISTANCE_MAX 65535
#define END_LITERALS 5  /* a block ends in at least so many literals */
#define END_NO_MATCH 12 /* and no match starts closer than this to its end */
#define TOKEN_LENGTH_MAX 15

/* The bytes that a length takes beyond its half of the token. */
static inline size_t extra_bytes(size_t length) {
        return length < TOKEN_LENGTH_MAX ? 0 : (length - TOKEN_LENGTH_MAX) / 255 + 1;
}

static inline uint8_t *put_extra_bytes(uint8_t *next, size_t length) {
        if (length < TOKEN_LENGTH_MAX)
                return next;

        for (length -= TOKEN_LENGTH_MAX; length >= 255; length -= 255)
                *next++ = 255;
        *next++ = length;
        return next;
}

/* The last sequence has no match, and a length of 0 here. */
static inline size_t sequence_size(size_t n_literals, size_t length) {
        return 1 + extra_bytes(n_literals) + n_literals +
               (length > 0 ? 2 + extra_bytes(length - MATCH_MIN) : 0);
}

static inline uint8_t *
put_sequence(uint8_t *next, const uint8_t *literals, size_t n_literals, size_t distance, size_t length) {
        size_t excess = length > 0 ? length - MATCH_MIN : 0;

        *next++ = MIN(n_literals, TOKEN_LENGTH_MAX) << 4 | MIN(excess, TOKEN_LENGTH_MAX);
        next = mempcpy(put_extra_bytes(next, n_literals), literals, n_literals);
        if (length == 0)
                return next;

        *next++ = distance;
        *next++ = distance >> 8;
        return put_extra_bytes(next, excess);
}
