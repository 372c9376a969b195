/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What zstd's symbols are expected to cost.
 *
 * A symbol's price depends on how often the finished block uses it, which depends on the parse. So prices
 * come from *statistics*: counts of the symbols chosen so far, in which old counts fade. They start from a
 * guess. A symbol that has a share p of its alphabet's counts is priced at -log2(p) bits. */

#include "encode/zstd/symbols.h"

/* Tuned. A match longer than this is taken at once and needs no price: weighing it would gain little. */
#define NICE_LENGTH 256

/* A longer run of literals is priced like this one. All paths from its end pay for it, so little is lost. */
#define PRICED_RUN_MAX 63

/* So many edges are relaxed at once, as a vector. */
#define EDGE_LANES 8

/* A distance is below the largest block size. An *offer* is a distance, and above it the price of its offset
 * in units of OFFER_PRICE_UNIT. So the cheaper of two offers is their MIN(). */
#define DISTANCE_BITS 20
#define DISTANCE_MASK ((UINT32_C(1) << DISTANCE_BITS) - 1)
#define OFFER_PRICE_UNIT 4

/* Extra bits are included. */
typedef struct ZstdPrices {
        int32_t literals[256];
        int32_t literal_lengths[PRICED_RUN_MAX + 2];     /* by length */
        int32_t match_lengths[NICE_LENGTH + EDGE_LANES]; /* by length */
        uint32_t offers[N_OFFSET_CODES];                 /* by offset code, with a distance of 0 */

        ZstdHistogram statistics;
        uint32_t literal_floor, sequences_remembered;
} ZstdPrices;

void zstd_prices_guess(ZstdPrices *prices, const uint8_t *block, size_t size, bool is_noise)
        VARIANT_SYMBOL(zstd_prices_guess);

/* Adds the symbols that were chosen since the last call to the statistics. */
void zstd_prices_update(ZstdPrices *prices, const ZstdHistogram *chosen) VARIANT_SYMBOL(zstd_prices_update);

/* For a distance that is no repeat. */
static inline uint32_t plain_offer(const ZstdPrices *prices, uint32_t distance) {
        return prices->offers[plain_offset_code(distance)] | distance;
}
