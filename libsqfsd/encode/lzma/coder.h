/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes literals and matches as an LZMA stream, bare or in LZMA2's chunks. */

#include "codec/lzma-stream.h"
#include "encode/path.h"

#define LZMA_LENGTH_MIN 2
#define LZMA_LENGTH_MAX 273
#define LZMA_STATES 12
#define LZMA_PHASES_MAX 16 /* 2^pb */
#define LZMA_REPEATS 4

#define LZMA_SHORT_LENGTHS 8 /* in each of the two short classes */
#define LZMA_SLOT_CONTEXTS 4
#define LZMA_SLOT_BITS 6
#define LZMA_NEAR_DISTANCES 128 /* have all their bits modelled; further ones only the lowest */
#define LZMA_ALIGN_BITS 4

/* That the next bit is 0, out of PROBABILITY_ONE. */
typedef uint16_t Probability;

#define PROBABILITY_BITS 11
#define PROBABILITY_ONE (1 << PROBABILITY_BITS)

typedef struct LengthModel {
        Probability beyond_low, beyond_middle;
        Probability low[LZMA_PHASES_MAX][LZMA_SHORT_LENGTHS], middle[LZMA_PHASES_MAX][LZMA_SHORT_LENGTHS];
        Probability high[256];
} LengthModel;

typedef struct Probabilities {
        Probability is_match[LZMA_STATES][LZMA_PHASES_MAX];
        Probability is_repeat[LZMA_STATES];
        Probability beyond_repeat[LZMA_REPEATS - 1][LZMA_STATES];
        Probability is_long_repeat[LZMA_STATES][LZMA_PHASES_MAX];
        Probability slot[LZMA_SLOT_CONTEXTS][1 << LZMA_SLOT_BITS];
        Probability near[LZMA_NEAR_DISTANCES];
        Probability align[1 << LZMA_ALIGN_BITS];
        LengthModel match_length, repeat_length;
        Probability literal[16][0x300];
} Probabilities;

/* What the last few symbols were, and the distances that are cheap to repeat. */
typedef struct LzmaContext {
        uint32_t state;
        uint32_t recent[LZMA_REPEATS];
} LzmaContext;

typedef struct RangeCoder {
        uint64_t low;
        uint32_t range;
        uint8_t *next;
} RangeCoder;

typedef struct LzmaCoder {
        LzmaModel model;
        LzmaContext context;
        Probabilities probabilities;

        const uint8_t *data;
        uint32_t position;

        RangeCoder range;
        uint8_t *output;
        uint8_t *full; /* writing past here ends the chunk, or the attempt */
        size_t limit;
        bool overflowed;

        bool chunked;
        uint8_t *chunk;
        uint32_t chunk_position;
        uint8_t chunk_control;
} LzmaCoder;

/* The output needs this much room beyond its limit. */
#define LZMA_CODER_SLACK 128

void lzma_coder_start(
        LzmaCoder *coder, LzmaModel model, bool chunked, const uint8_t *data, uint8_t *output, size_t limit);
void lzma_coder_put_literal(LzmaCoder *coder);
void lzma_coder_put_match(LzmaCoder *coder, Match match); /* one byte long, too */

/* The stream's size, or 0 if that is beyond the limit. */
size_t lzma_coder_finish(LzmaCoder *coder);

static inline bool lzma_follows_match(uint32_t state) {
        return state >= 7;
}

static inline uint32_t lzma_state_after_literal(uint32_t state) {
        static const uint8_t next[LZMA_STATES] = { 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5 };

        return next[state];
}

/* LZMA_REPEATS for a new distance. */
static inline unsigned lzma_repeat_index(const LzmaContext *context, uint32_t distance) {
        unsigned index = LZMA_REPEATS;

        for (unsigned i = LZMA_REPEATS; i-- > 0;)
                index = context->recent[i] == distance ? i : index;
        return index;
}

static inline LzmaContext lzma_context_after_match(const LzmaContext *context, Match match) {
        unsigned index = lzma_repeat_index(context, match.distance);
        const uint32_t *recent = context->recent;
        uint32_t after_match = index == LZMA_REPEATS ? 10 : 11;
        uint32_t after_literal = index == LZMA_REPEATS ? 7 : match.length == 1 ? 9 : 8;

        return (LzmaContext){
                lzma_follows_match(context->state) ? after_match : after_literal,
                { match.distance, recent[index < 1], recent[1 + (index < 2)], recent[2 + (index < 3)] },
        };
}

static inline unsigned lzma_phase(const LzmaCoder *coder, uint32_t position) {
        return position & ((1U << coder->model.pb) - 1);
}

static inline unsigned lzma_literal_context(const LzmaCoder *coder, uint32_t position) {
        unsigned previous = position > 0 ? coder->data[position - 1] : 0;

        return (position & ((1U << coder->model.lp) - 1)) << coder->model.lc |
               previous >> (8 - coder->model.lc);
}

static inline unsigned lzma_slot_context(uint32_t length) {
        return MIN(length - LZMA_LENGTH_MIN, LZMA_SLOT_CONTEXTS - 1U);
}

/* A distance is stored less one, as a slot for its two highest bits and then the rest. */
static inline unsigned lzma_slot(uint32_t value) {
        return value < 4 ? value : 2 * high_bit(value) + (value >> (high_bit(value) - 1) & 1);
}
