/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/gzip/price.h"

/* All tuned. */
#define GUESS_SIZE 1024
#define SECTION_BITS 100 /* the cost of a section's header, */
#define SYMBOL_BITS 2    /* and more for each symbol that it has */

static const struct {
        unsigned first, end;
} alphabets[] = { { 0, SYMBOL_FIRST_DISTANCE }, { SYMBOL_FIRST_DISTANCE, N_DEFLATE_SYMBOLS } };

void deflate_prices_init(DeflatePrices *prices) {
        for (uint32_t value = 0; value < ELEMENTSOF(prices->logarithms); value++)
                prices->logarithms[value] = log2_cost(value ?: 1);
}

/* A block asks for thousands, so they are looked up. */
static inline int log2_of(const DeflatePrices *prices, uint32_t value) {
        unsigned shift = high_bit(value | (N_LOGARITHMS - 1)) - high_bit(N_LOGARITHMS - 1);

        return 256 * shift + prices->logarithms[value >> shift];
}

static inline uint32_t total_of(const DeflateCounts *counts, size_t alphabet) {
        uint32_t total = 0;

        for (unsigned symbol = alphabets[alphabet].first; symbol < alphabets[alphabet].end; symbol++)
                total += counts->of[symbol];
        return total;
}

/* Each symbol is counted half a time more, so that one not yet seen has a price. No code is under a bit. */
void deflate_prices_set(DeflatePrices *prices, const DeflateCounts *counts) {
#pragma GCC unroll 2
        for (size_t i = 0; i < ELEMENTSOF(alphabets); i++) {
                int all = log2_of(prices, 2 * total_of(counts, i) + N_DISTANCE_SYMBOLS);

                for (unsigned symbol = alphabets[i].first; symbol < alphabets[i].end; symbol++) {
                        int price = (all - log2_of(prices, 2 * counts->of[symbol] + 1)) * PRICE_OF_BIT / 256;

                        prices->by_symbol[symbol] =
                                MAX(price, PRICE_OF_BIT) + symbol_extra_bits(symbol) * PRICE_OF_BIT;
                }
        }
        for (unsigned length = DEFLATE_LENGTH_MIN; length <= DEFLATE_LENGTH_MAX; length++)
                prices->by_length[length] = prices->by_symbol[length_symbol(length)];
}

/* The block's first bytes as literals, and some short matches. */
void deflate_prices_guess(DeflatePrices *prices, const uint8_t *block, size_t size) {
        size_t n = MIN(size, GUESS_SIZE);
        DeflateCounts counts = {};

        for (size_t i = 0; i < n; i++)
                counts.of[block[i]]++;
        for (size_t i = 0; i < 8; i++)
                counts.of[SYMBOL_FIRST_LENGTH + i] = n / (8 + 8 * i);
        deflate_prices_set(prices, &counts);
}

/* Compares the batch's entropy with its cost under codes that it shares with the section. */
bool deflate_pays_for_own_codes(const DeflatePrices *prices,
                                const DeflateCounts *section,
                                const DeflateCounts *batch) {
        int gain = 0;

#pragma GCC unroll 2
        for (size_t i = 0; i < ELEMENTSOF(alphabets); i++) {
                uint32_t total = total_of(batch, i);
                if (total == 0)
                        continue;

                int dilution = log2_of(prices, total_of(section, i) + total) - log2_of(prices, total);
                for (unsigned symbol = alphabets[i].first; symbol < alphabets[i].end; symbol++) {
                        int n = batch->of[symbol];

                        gain += n * (dilution + prices->logarithms[n] -
                                     log2_of(prices, section->of[symbol] + n)) -
                                (n > 0) * 256 * SYMBOL_BITS;
                }
        }
        return gain > 256 * SECTION_BITS;
}
