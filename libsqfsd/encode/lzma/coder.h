/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes the symbols that the parser chose as an LZMA stream, bare or in LZMA2's chunks. */

#include "codec/lzma-model.h"
#include "encode/path.h"

/* What the symbols so far leave behind, beside the model. The parser keeps one for each path. */
typedef struct LzmaHistory {
        uint32_t state;
        uint32_t repeats[LZMA_REPEATS]; /* the last distances, the latest first */
} LzmaHistory;

/* The stream is a number from `low` to `low + range`, after the bytes before `next`. Bit 32 is a carry. */
typedef struct RangeEncoder {
        uint64_t low;
        uint32_t range;
        uint8_t *next;
} RangeEncoder;

typedef struct LzmaCoder {
        LzmaProperties properties;
        LzmaHistory history;
        LzmaModel model;

        const uint8_t *data; /* the block */
        uint32_t position;   /* of the next symbol in it */

        RangeEncoder range;
        uint8_t *output;
        uint8_t *full; /* writing past here ends the chunk, or the attempt */
        size_t limit;
        bool overflowed;

        bool end_marker; /* set for a bare stream; may be cleared before its end */

        bool chunked;            /* LZMA2 */
        uint8_t *chunk;          /* the open chunk's header, which is written when it closes */
        uint32_t chunk_position; /* where in the block it starts */
        uint8_t chunk_control;
} LzmaCoder;

/* The output needs this much room beyond its limit. */
#define LZMA_CODER_SLACK 128

void lzma_coder_start(LzmaCoder *coder,
                      LzmaProperties properties,
                      bool chunked,
                      const uint8_t *data,
                      uint8_t *output,
                      size_t limit) VARIANT_SYMBOL(lzma_coder_start);
void lzma_coder_put_literal(LzmaCoder *coder) VARIANT_SYMBOL(lzma_coder_put_literal);
void lzma_coder_put_match(LzmaCoder *coder, Match match)
        VARIANT_SYMBOL(lzma_coder_put_match); /* or a repeat, if it can be one */

/* The stream's size, or 0 if that is beyond the limit. */
size_t lzma_coder_finish(LzmaCoder *coder) VARIANT_SYMBOL(lzma_coder_finish);

/* Which of the repeats a distance is; LZMA_REPEATS for a new one. */
static inline unsigned lzma_repeat_index(const LzmaHistory *history, uint32_t distance) {
        unsigned index = LZMA_REPEATS;

        for (unsigned i = LZMA_REPEATS; i-- > 0;)
                index = history->repeats[i] == distance ? i : index;
        return index;
}

static inline LzmaHistory lzma_history_after_match(const LzmaHistory *history, Match match) {
        unsigned index = lzma_repeat_index(history, match.distance);
        const uint32_t *repeats = history->repeats;

        /* The distance moves to the front. Those that stood before it move back by one. */
        return (LzmaHistory){
                index == LZMA_REPEATS ? lzma_state_after_match(history->state)
                                      : lzma_state_after_repeat(history->state, match.length == 1),
                { match.distance, repeats[index < 1], repeats[1 + (index < 2)], repeats[2 + (index < 3)] },
        };
}

static inline unsigned lzma_position_state(const LzmaCoder *coder, uint32_t position) {
        return position & ((1U << coder->properties.pb) - 1);
}

/* `value` is a distance less one. */
static inline unsigned lzma_slot(uint32_t value) {
        return value < 4 ? value : 2 * high_bit(value) + (value >> (high_bit(value) - 1) & 1);
}
