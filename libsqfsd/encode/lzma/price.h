/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What LZMA's symbols would cost under the coder's present model, in the unit of encode/path.h.
 *
 * A bit of probability p takes -log2(p) bits of output, and a symbol's price is the sum over its bits. Each
 * function here therefore walks the same probabilities as its counterpart in coder.c, but moves none of
 * them.
 *
 * Literals and the bits that tell a symbol's kind are summed each time from the coder's `bit_prices`.
 * Lengths and distances are asked for too often for that, so they come from tables, which lag behind the
 * model until the next lzma_prices_update(). A stale price can only cost bytes. */

#include "encode/lzma/coder.h"
#include "encode/lzma/edges.h"

typedef struct LzmaPrices {
        /* Lengths are ready to be added to an edge. */
        PathEdge match_lengths[LZMA_POSITION_STATES_MAX][LZMA_LENGTH_MAX + 1],
                repeat_lengths[LZMA_POSITION_STATES_MAX][LZMA_LENGTH_MAX + 1];
        int32_t slots[LZMA_SLOT_CONTEXTS][1 << LZMA_SLOT_BITS];
        int32_t near[LZMA_NEAR_DISTANCES], align[1 << LZMA_ALIGN_BITS];
} LzmaPrices;

/* Unless `all` is set, high lengths and near distances are left out. They are many, and move slowly. */
void lzma_prices_update(LzmaPrices *prices, const LzmaCoder *coder, bool all)
        VARIANT_SYMBOL(lzma_prices_update);

/* `place` is in the coder's `bit_prices`. */
static inline int32_t bit_price(const Probability *place, unsigned bit) {
        return ((const uint8_t *) place)[bit] * BIT_PRICE_UNIT;
}

/* `distance` is the latest repeat. It counts only if the state follows a match. */
_always_inline_ int32_t literal_price(const LzmaCoder *coder,
                                      unsigned state,
                                      uint32_t distance,
                                      uint32_t position) {
        const LzmaModel *model = &coder->bit_prices;
        const uint8_t *trees =
                (const uint8_t *)
                        model->literal[lzma_literal_context(coder->properties, coder->data, position)];
        uint32_t byte = coder->data[position];
        int32_t sum = 0;

        /* The plain tree needs nothing of the path, so the processor can work on it early. */
        if (lzma_follows_match(state)) {
                LzmaLiteralBits bits = lzma_literal_bits(state, byte, coder->data[position - distance]);
#pragma GCC unroll 8
                for (int i = 0; i < 8; i++)
                        sum += trees[bits[i]];
        } else {
#pragma GCC unroll 8
                for (int i = 0; i < 8; i++)
                        sum += trees[(0x100 | byte) >> i];
        }
        return sum * BIT_PRICE_UNIT +
               bit_price(&model->is_match[state][lzma_position_state(coder, position)], 0);
}

/* Of saying that a match with a new distance follows, or else a repeat. */
static inline int32_t
match_price(const LzmaModel *model, unsigned state, unsigned position_state, bool is_repeat) {
        return bit_price(&model->is_match[state][position_state], 1) +
               bit_price(&model->is_repeat[state], is_repeat);
}

/* Of saying that a repeat follows, which one, and whether it is long. It has no branch on the index. */
static inline int32_t
repeat_price(const LzmaModel *model, unsigned state, unsigned position_state, unsigned index, bool is_long) {
        const Probability *second =
                index == 0 ? &model->is_long_repeat[state][position_state] : &model->beyond_repeat[1][state];

        return match_price(model, state, position_state, true) +
               bit_price(&model->beyond_repeat[0][state], index > 0) +
               bit_price(second, is_long & (index != 1)) +
               bit_price(&model->beyond_repeat[2][state], index > 2) * (index / 2);
}

/* Of the bits below a distance's slot, its *footer*. `value` is the distance less one. */
static inline int32_t footer_price(const LzmaPrices *prices, uint32_t value) {
        bool is_near = value < LZMA_NEAR_DISTANCES;
        const int32_t *modelled =
                is_near ? &prices->near[value] : &prices->align[value % (1 << LZMA_ALIGN_BITS)];

        return *modelled + !is_near * (high_bit(value | 1) - 1 - LZMA_ALIGN_BITS) * BIT;
}
