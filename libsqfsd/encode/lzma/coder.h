/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes the symbols that the parser chose as an LZMA stream, bare or in LZMA2's chunks. */

#include "codec/lzma-model.h"
#include "encode/path.h"

/* The last distances, the latest first. */
typedef uint32_t LzmaRepeats __attribute__((vector_size(LZMA_REPEATS * sizeof(uint32_t)), aligned(4)));

/* Picks four of the eight lanes of `a` and `b`. GCC has clang's built-in only from version 12 on. */
#ifdef __clang__
#define SHUFFLE_REPEATS(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE_REPEATS(a, b, ...) __builtin_shuffle(a, b, (LzmaRepeats){ __VA_ARGS__ })
#endif

/* What the symbols so far leave behind, beside the model. The parser keeps one for each path. */
typedef struct LzmaHistory {
        LzmaRepeats repeats;
        uint32_t state;
} LzmaHistory;

/* The stream is a number from `low` to `low + range`, after the bytes before `next`. Above its lowest 32
 * bits, `low` holds `n_pending` that are yet to be written, and above those a carry. */
typedef struct RangeEncoder {
        uint64_t low;
        uint32_t range, n_pending;
        uint8_t *next;
} RangeEncoder;

/* The dearest bit takes just over six bits of output, so in this unit a bit's price fits into a byte. */
#define BIT_PRICE_UNIT (BIT / 32)

typedef struct LzmaCoder {
        LzmaProperties properties;
        LzmaHistory history;
        LzmaModel model;

        /* In the place of each probability of the model, two bytes: the prices of a 0 and of a 1. The parser
         * reads a price several times as often as the coder moves it. */
        LzmaModel bit_prices;
        uint8_t prices_by_probability[PROBABILITY_ONE][2];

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

void lzma_coder_init(LzmaCoder *coder) VARIANT_SYMBOL(lzma_coder_init);
void lzma_coder_start(LzmaCoder *coder,
                      LzmaProperties properties,
                      bool chunked,
                      const uint8_t *data,
                      uint8_t *output,
                      size_t limit) VARIANT_SYMBOL(lzma_coder_start);
void lzma_coder_put_literals(LzmaCoder *coder, uint32_t n) VARIANT_SYMBOL(lzma_coder_put_literals);

/* Writes it as a repeat if it can be one. */
void lzma_coder_put_match(LzmaCoder *coder, Match match) VARIANT_SYMBOL(lzma_coder_put_match);

/* For LZMA2 only. Copies up to LZMA2_STORED_SIZE_MAX bytes, and keeps the model and the history. */
void lzma_coder_put_raw(LzmaCoder *coder, uint32_t size) VARIANT_SYMBOL(lzma_coder_put_raw);

/* The stream's size, or 0 if that is beyond the limit. */
size_t lzma_coder_finish(LzmaCoder *coder) VARIANT_SYMBOL(lzma_coder_finish);

static inline LzmaHistory lzma_history_after_match(const LzmaHistory *history, Match match) {
        /* By whether the state follows a match, and by the symbol: a match, a repeat or a short repeat. */
        static const uint8_t states[2][3] = { { 7, 8, 9 }, { 10, 11, 11 } };
        LzmaRepeats repeats = history->repeats, none = {}, distance = none + match.distance;

        /* The distance moves to the front. Those that stood before it move back by one. */
        LzmaRepeats found = (LzmaRepeats) (repeats == distance);
        found |= SHUFFLE_REPEATS(none, found, 3, 4, 5, 6);
        found |= SHUFFLE_REPEATS(none, found, 2, 3, 4, 5);

        LzmaRepeats stays = SHUFFLE_REPEATS(none, found, 3, 4, 5, 6);
        LzmaRepeats moved = SHUFFLE_REPEATS(distance, repeats, 3, 4, 5, 6);
        return (LzmaHistory){
                .repeats = (repeats & stays) | (moved & ~stays),
                .state = states[lzma_follows_match(history->state)][(found[3] & 1) + (match.length == 1)],
        };
}

/* The eight bits of a literal, the highest first. Each is given as twice the index of its probability among
 * the three trees of a context, plus the bit itself. That is also the index of its price. */
typedef uint16_t LzmaLiteralBits __attribute__((vector_size(8 * sizeof(uint16_t))));

static inline LzmaLiteralBits lzma_literal_bits(unsigned state, uint8_t byte, uint8_t expected) {
        const LzmaLiteralBits steps = { 1, 2, 4, 8, 16, 32, 64, 128 };
        LzmaLiteralBits own = steps * byte, other = steps * expected;
        LzmaLiteralBits agreeing = (LzmaLiteralBits) ((own ^ other) >> 8 == 0);

        agreeing &= (uint16_t) -lzma_follows_match(state);
        return 2 * steps + (own >> 7) + ((512 + ((other & 128) << 2)) & agreeing);
}

static inline unsigned lzma_position_state(const LzmaCoder *coder, uint32_t position) {
        return position & ((1U << coder->properties.pb) - 1);
}

/* `value` is a distance less one. */
static inline unsigned lzma_slot(uint32_t value) {
        unsigned n_bits = high_bit(value | 2) - 1;

        return 2 * n_bits + (value >> n_bits);
}
