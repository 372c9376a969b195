/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The LZMA format as our decoder and our encoder both see it. Every number here is fixed by the format.
 *
 * A stream is a row of symbols:
 *
 *     literal        one byte
 *     match          a length and a new distance
 *     repeat         a length, and one of the last four distances
 *     short repeat   one byte from the last distance
 *
 * A symbol is spelled as bits. Each bit goes through a range coder with a probability of its own, which then
 * moves towards the bit that came. The *model* is the set of all these probabilities; it is never stored, as
 * both sides start from one half and adapt alike. Which probability serves a bit depends on the *state* (the
 * kinds of the last few symbols), on the *position state* (the low bits of the position), and on the bits of
 * the symbol so far: a number of n bits walks a *tree* of 2^n probabilities, whose root has index 1. */

#include "base/macro.h"

#define LZMA_LENGTH_MIN 2
#define LZMA_LENGTH_MAX 273
#define LZMA_REPEATS 4
#define LZMA_STATES 12

#define LZMA_LITERAL_CONTEXT_BITS_MAX 4 /* lc + lp; LZMA2's limit, and liblzma's for lzma too */
#define LZMA_POSITION_BITS_MAX 4        /* pb */
#define LZMA_POSITION_STATES_MAX (1 << LZMA_POSITION_BITS_MAX)

/* A length is low (2 to 9), middle (10 to 17) or high. */
#define LZMA_SHORT_LENGTHS 8

/* A distance is stored less one: first a *slot* for the place and value of its two highest bits, and then
 * the rest. That is modelled in full for a near distance. Of any other, only the lowest bits are. */
#define LZMA_SLOT_CONTEXTS 4
#define LZMA_SLOT_BITS 6
#define LZMA_NEAR_DISTANCES 128
#define LZMA_NEAR_SLOTS 14
#define LZMA_ALIGN_BITS 4

/* The range coder moves on by a byte when its range falls below this. */
#define LZMA_RANGE_MIN (1U << 24)

/* That the next bit is 0, out of PROBABILITY_ONE. Each bit moves it by 1/32 of the way. */
typedef uint16_t Probability;

#define PROBABILITY_BITS 11
#define PROBABILITY_ONE (1 << PROBABILITY_BITS)
#define ADAPTATION_SHIFT 5

typedef struct LzmaLengthModel {
        Probability beyond_low, beyond_middle;
        Probability low[LZMA_POSITION_STATES_MAX][LZMA_SHORT_LENGTHS];
        Probability middle[LZMA_POSITION_STATES_MAX][LZMA_SHORT_LENGTHS];
        Probability high[256];
} LzmaLengthModel;

typedef struct LzmaModel {
        Probability is_match[LZMA_STATES][LZMA_POSITION_STATES_MAX];       /* anything but a literal */
        Probability is_long_repeat[LZMA_STATES][LZMA_POSITION_STATES_MAX]; /* as against a short one */
        Probability is_repeat[LZMA_STATES];
        Probability beyond_repeat[LZMA_REPEATS - 1][LZMA_STATES]; /* which distance, in unary */
        Probability slot[LZMA_SLOT_CONTEXTS][1 << LZMA_SLOT_BITS];
        Probability near[LZMA_NEAR_DISTANCES];
        Probability align[1 << LZMA_ALIGN_BITS];
        LzmaLengthModel match_length, repeat_length;

        /* Three trees for each context. Straight after a match, the byte that would have continued it is the
         * *expected* one. While a literal's bits agree with it, they use the second or third tree, as the
         * expected bit says. All other bits use the first. */
        Probability literal[1 << LZMA_LITERAL_CONTEXT_BITS_MAX][3 * 256];
} LzmaModel;

/* The model's shape. A literal's context is the top `lc` bits of the byte before it and the low `lp` bits of
 * its position. The position state has `pb` bits. */
typedef struct LzmaProperties {
        int lc, lp, pb;
} LzmaProperties;

#define LZMA_PROPERTIES_STANDARD ((LzmaProperties){ .lc = 3, .lp = 0, .pb = 2 })

static inline bool lzma_properties_equal(LzmaProperties a, LzmaProperties b) {
        return a.lc == b.lc && a.lp == b.lp && a.pb == b.pb;
}

static inline bool lzma_properties_are_valid(LzmaProperties properties) {
        return properties.lc + properties.lp <= LZMA_LITERAL_CONTEXT_BITS_MAX &&
               properties.pb <= LZMA_POSITION_BITS_MAX;
}

static inline uint8_t lzma_properties_to_byte(LzmaProperties properties) {
        return (properties.pb * 5 + properties.lp) * 9 + properties.lc;
}

/* Returns whether they are valid. */
static inline bool lzma_properties_from_byte(uint8_t byte, LzmaProperties *ret) {
        *ret = (LzmaProperties){ .lc = byte % 9, .lp = byte / 9 % 5, .pb = byte / 45 };
        return lzma_properties_are_valid(*ret);
}

/* Leaves out the literal contexts that these properties never reach. */
static inline void lzma_model_reset(LzmaModel *model, LzmaProperties properties) {
        size_t size = offsetof(LzmaModel, literal) +
                      (sizeof(model->literal[0]) << (properties.lc + properties.lp));
        Probability *all = (Probability *) model;

        for (size_t i = 0; i < size / sizeof(*all); i++)
                all[i] = PROBABILITY_ONE / 2;
}

/* States 0 to 6 follow a literal. */
static inline bool lzma_follows_match(unsigned state) {
        return state >= 7;
}

static inline unsigned lzma_state_after_literal(unsigned state) {
        static const uint8_t next[LZMA_STATES] = { 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5 };

        return next[state];
}

static inline unsigned lzma_state_after_match(unsigned state) {
        return lzma_follows_match(state) ? 10 : 7;
}

static inline unsigned lzma_state_after_repeat(unsigned state, bool is_short) {
        return lzma_follows_match(state) ? 11 : is_short ? 9 : 8;
}

static inline unsigned
lzma_literal_context(LzmaProperties properties, const uint8_t *data, size_t position) {
        unsigned previous = position > 0 ? data[position - 1] : 0;

        return (position & ((1U << properties.lp) - 1)) << properties.lc | previous >> (8 - properties.lc);
}

static inline unsigned lzma_slot_context(uint32_t length) {
        return MIN(length - LZMA_LENGTH_MIN, LZMA_SLOT_CONTEXTS - 1U);
}

/* LZMA2, which xz holds, cuts a stream into chunks. Each starts with one of these control bytes and its
 * expanded size. A coded chunk goes on with its stored size, and with the properties if they are new. Sizes
 * are big-endian and less one; a coded chunk's control byte holds five more bits of the first. */
enum {
        LZMA2_END,
        LZMA2_FIRST_RAW, /* "first" resets the dictionary */
        LZMA2_RAW,
        LZMA2_CODED = 0x80, /* each of the following resets all that the one before it does */
        LZMA2_NEW_STATE = 0xa0,
        LZMA2_NEW_PROPERTIES = 0xc0,
        LZMA2_FIRST_CODED = 0xe0,
};

#define LZMA2_RAW_HEADER_SIZE 3
#define LZMA2_PROPERTIES_OFFSET 5
#define LZMA2_STORED_SIZE_MAX 65536

static inline size_t lzma2_coded_header_size(unsigned control) {
        return LZMA2_PROPERTIES_OFFSET + (control >= LZMA2_NEW_PROPERTIES);
}
