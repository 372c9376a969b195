/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What LZMA's symbols would cost under the coder's present model, in the unit of encode/path.h.
 *
 * A bit of probability p takes -log2(p) bits of output, and a symbol's price is the sum over its bits. Each
 * function here therefore walks the same probabilities as its counterpart in coder.c, but moves none of
 * them.
 *
 * Literals and the bits that tell a symbol's kind are priced from the model each time. Lengths and distances
 * are asked for too often for that, so they come from tables, which lag behind the model until the next
 * lzma_prices_update(). A stale price can only cost bytes. */

#include "encode/lzma/coder.h"

/* Tuned. This many low bits of a probability are ignored, which keeps the table of logarithms small. */
#define PRICE_SHIFT 2

typedef struct LzmaPrices {
        uint16_t bits[PROBABILITY_ONE >> PRICE_SHIFT]; /* the price of a 0, by its probability */

        /* The tables. Lengths are ready to be added to an edge. */
        PathEdge match_lengths[LZMA_POSITION_STATES_MAX][LZMA_LENGTH_MAX + 1],
                repeat_lengths[LZMA_POSITION_STATES_MAX][LZMA_LENGTH_MAX + 1];
        int32_t slots[LZMA_SLOT_CONTEXTS][1 << LZMA_SLOT_BITS];
        int32_t near[LZMA_NEAR_DISTANCES], align[1 << LZMA_ALIGN_BITS];
} LzmaPrices;

void lzma_prices_init(LzmaPrices *prices) VARIANT_SYMBOL(lzma_prices_init);
void lzma_prices_update(LzmaPrices *prices, const LzmaCoder *coder) VARIANT_SYMBOL(lzma_prices_update);

/* For a 1, flipping every bit of the probability gives its complement, without a branch. */
static inline int32_t bit_price(const LzmaPrices *prices, Probability probability, unsigned bit) {
        return prices->bits[(probability ^ ((0 - bit) & (PROBABILITY_ONE - 1))) >> PRICE_SHIFT];
}

static inline int32_t literal_price(const LzmaPrices *prices,
                                    const LzmaCoder *coder,
                                    const LzmaHistory *history,
                                    uint32_t position) {
        const Probability *tree =
                coder->model.literal[lzma_literal_context(coder->properties, coder->data, position)];
        int32_t price = bit_price(
                prices, coder->model.is_match[history->state][lzma_position_state(coder, position)], 0);
        uint32_t value = coder->data[position] | 0x100;

        if (!lzma_follows_match(history->state)) {
#pragma GCC unroll 8
                for (int i = 7; i >= 0; i--)
                        price += bit_price(prices, tree[value >> (i + 1)], value >> i & 1);
                return price;
        }

        uint32_t agreeing = 0x100, expected = coder->data[position - history->repeats[0]];
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
                expected <<= 1;
                price += bit_price(prices, tree[agreeing + (expected & agreeing) + (value >> 8)],
                                   value >> 7 & 1);
                value <<= 1;
                agreeing &= ~(expected ^ value);
        }
        return price;
}

/* Of saying that a match follows, and which repeat it is; LZMA_REPEATS for a new distance. */
static inline int32_t match_price(const LzmaPrices *prices,
                                  const LzmaModel *model,
                                  unsigned state,
                                  unsigned position_state,
                                  unsigned index) {
        int32_t price = bit_price(prices, model->is_match[state][position_state], 1) +
                        bit_price(prices, model->is_repeat[state], index < LZMA_REPEATS);

        if (index < LZMA_REPEATS)
                for (unsigned i = 0; i <= index && i < LZMA_REPEATS - 1; i++)
                        price += bit_price(prices, model->beyond_repeat[i][state], index > i);
        return price;
}

/* Of the bits below a distance's slot, its *footer*. `value` is the distance less one. */
static inline int32_t footer_price(const LzmaPrices *prices, uint32_t value) {
        if (value < LZMA_NEAR_DISTANCES)
                return prices->near[value];
        return (high_bit(value) - 1 - LZMA_ALIGN_BITS) * BIT + prices->align[value % (1 << LZMA_ALIGN_BITS)];
}
