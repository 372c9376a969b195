/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A *price* is what a symbol would cost given the counts so far, in fractions of a bit. */

#include "encode/gzip/writer.h"

#define PRICE_OF_BIT 16
#define N_LOGARITHMS (2 * STRETCH_SIZE) /* a power of two, and above any count in a batch */

/* Both include the extra bits. */
typedef struct DeflatePrices {
        uint16_t by_symbol[N_DEFLATE_SYMBOLS];
        uint16_t by_length[DEFLATE_LENGTH_MAX + 1];
        uint16_t logarithms[N_LOGARITHMS];
} DeflatePrices;

void deflate_prices_init(DeflatePrices *prices) VARIANT_SYMBOL(deflate_prices_init);
void deflate_prices_set(DeflatePrices *prices, const DeflateCounts *counts)
        VARIANT_SYMBOL(deflate_prices_set);

/* For the start of a block, where nothing has been counted. */
void deflate_prices_guess(DeflatePrices *prices, const uint8_t *block, size_t size)
        VARIANT_SYMBOL(deflate_prices_guess);

/* Whether a batch's symbols are so unlike a section's that the batch should start another. */
bool deflate_pays_for_own_codes(const DeflatePrices *prices,
                                const DeflateCounts *section,
                                const DeflateCounts *batch) VARIANT_SYMBOL(deflate_pays_for_own_codes);
