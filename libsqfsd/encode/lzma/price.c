/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/lzma/price.h"

/* Each entry is for the middle of the probabilities that share it. */
void lzma_prices_init(LzmaPrices *prices) {
        for (uint32_t i = 0; i < ELEMENTSOF(prices->bits); i++)
                prices->bits[i] =
                        PROBABILITY_BITS * BIT - log2_cost((i << PRICE_SHIFT) + (1 << PRICE_SHIFT) / 2);
}

/* Prices every leaf of a tree, a level at a time. */
static void
price_tree(const LzmaPrices *prices, const Probability *tree, unsigned n_bits, int32_t base, int32_t *ret) {
        ret[0] = base;
        for (uint32_t width = 1; width < 1U << n_bits; width *= 2)
                for (uint32_t i = width; i-- > 0;) {
                        ret[2 * i + 1] = ret[i] + bit_price(prices, tree[width + i], 1);
                        ret[2 * i] = ret[i] + bit_price(prices, tree[width + i], 0);
                }
}

static int32_t
reversed_price(const LzmaPrices *prices, const Probability *tree, unsigned n_bits, uint32_t value) {
        int32_t price = 0;

        for (uint32_t node = 1; n_bits-- > 0; value >>= 1) {
                price += bit_price(prices, tree[node], value & 1);
                node = node << 1 | (value & 1);
        }
        return price;
}

static void price_lengths(const LzmaPrices *prices,
                          const LzmaLengthModel *model,
                          unsigned n_position_states,
                          PathEdge (*ret)[LZMA_LENGTH_MAX + 1]) {
        int32_t leaves[LZMA_LENGTH_MAX + 1], *low = leaves + LZMA_LENGTH_MIN,
                                             *middle = low + LZMA_SHORT_LENGTHS;
        int32_t beyond_low = bit_price(prices, model->beyond_low, 1);

        price_tree(prices, model->high, 8, beyond_low + bit_price(prices, model->beyond_middle, 1),
                   middle + LZMA_SHORT_LENGTHS);
        for (unsigned position_state = 0; position_state < n_position_states; position_state++) {
                price_tree(prices, model->low[position_state], 3, bit_price(prices, model->beyond_low, 0),
                           low);
                price_tree(prices, model->middle[position_state], 3,
                           beyond_low + bit_price(prices, model->beyond_middle, 0), middle);
                for (uint32_t length = LZMA_LENGTH_MIN; length <= LZMA_LENGTH_MAX; length++)
                        ret[position_state][length] = PATH_EDGE(leaves[length], length, 0);
        }
}

void lzma_prices_update(LzmaPrices *prices, const LzmaCoder *coder) {
        const LzmaModel *model = &coder->model;

        price_lengths(prices, &model->match_length, 1U << coder->properties.pb, prices->match_lengths);
        price_lengths(prices, &model->repeat_length, 1U << coder->properties.pb, prices->repeat_lengths);

        for (unsigned i = 0; i < LZMA_SLOT_CONTEXTS; i++)
                price_tree(prices, model->slot[i], LZMA_SLOT_BITS, 0, prices->slots[i]);
        for (uint32_t value = 0; value < ELEMENTSOF(prices->align); value++)
                prices->align[value] = reversed_price(prices, model->align, LZMA_ALIGN_BITS, value);

        for (uint32_t value = 0; value < LZMA_NEAR_DISTANCES; value++) {
                unsigned slot = lzma_slot(value), n_bits = slot < 4 ? 0 : slot / 2 - 1;
                prices->near[value] = reversed_price(
                        prices, model->near + (value >> n_bits << n_bits) - slot, n_bits, value);
        }
}
