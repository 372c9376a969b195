/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/lzma/price.h"

/* Prices every leaf of a tree, a level at a time. */
static inline void price_tree(const Probability *tree, unsigned n_bits, int32_t base, int32_t *ret) {
        int32_t nodes[2 << 8];

        nodes[1] = base;
        for (uint32_t i = 1; i < 1U << n_bits; i++) {
                nodes[2 * i] = nodes[i] + bit_price(&tree[i], 0);
                nodes[2 * i + 1] = nodes[i] + bit_price(&tree[i], 1);
        }
        memcpy(ret, nodes + (1U << n_bits), sizeof(*ret) << n_bits);
}

static int32_t reversed_price(const Probability *tree, unsigned n_bits, uint32_t value) {
        int32_t price = 0;

        for (uint32_t node = 1; n_bits-- > 0; value >>= 1) {
                price += bit_price(&tree[node], value & 1);
                node = node << 1 | (value & 1);
        }
        return price;
}

static void price_lengths(const LzmaLengthModel *model,
                          unsigned n_position_states,
                          bool all,
                          PathEdge (*ret)[LZMA_LENGTH_MAX + 1]) {
        int32_t leaves[LZMA_LENGTH_MAX + 1];
        int32_t *low = leaves + LZMA_LENGTH_MIN, *middle = low + LZMA_SHORT_LENGTHS,
                *high = middle + LZMA_SHORT_LENGTHS;
        int32_t beyond_low = bit_price(&model->beyond_low, 1);
        uint32_t end = all ? LZMA_LENGTH_MAX + 1 : high - leaves;

        if (all)
                price_tree(model->high, 8, beyond_low + bit_price(&model->beyond_middle, 1), high);
        for (unsigned position_state = 0; position_state < n_position_states; position_state++) {
                price_tree(model->low[position_state], 3, bit_price(&model->beyond_low, 0), low);
                price_tree(model->middle[position_state], 3,
                           beyond_low + bit_price(&model->beyond_middle, 0), middle);
                for (uint32_t length = LZMA_LENGTH_MIN; length < end; length++)
                        ret[position_state][length] = PATH_EDGE(leaves[length], length, 0);
        }
}

void lzma_prices_update(LzmaPrices *prices, const LzmaCoder *coder, bool all) {
        const LzmaModel *model = &coder->bit_prices;

        price_lengths(&model->match_length, 1U << coder->properties.pb, all, prices->match_lengths);
        price_lengths(&model->repeat_length, 1U << coder->properties.pb, all, prices->repeat_lengths);

        for (unsigned i = 0; i < LZMA_SLOT_CONTEXTS; i++)
                price_tree(model->slot[i], LZMA_SLOT_BITS, 0, prices->slots[i]);
        for (uint32_t value = 0; value < ELEMENTSOF(prices->align); value++)
                prices->align[value] = reversed_price(model->align, LZMA_ALIGN_BITS, value);

        for (uint32_t value = 0; all && value < LZMA_NEAR_DISTANCES; value++) {
                unsigned slot = lzma_slot(value), n_bits = slot < 4 ? 0 : slot / 2 - 1;
                prices->near[value] =
                        reversed_price(model->near + (value >> n_bits << n_bits) - slot, n_bits, value);
        }
}
