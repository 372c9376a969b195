/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/zstd/prices.h"

/* Tuned. One use of a symbol counts this much, so that counts can fade by fractions. */
#define COUNT_WEIGHT 16

/* Tuned. A *floor* is added to every count when pricing, so that a symbol which has not been used yet can
 * still be chosen. It also makes the literals of a small alphabet a little dearer. Without that, they crowd
 * out the repeats in counting numbers, which were 70% larger with the floor that suits noise. */
#define COUNT_FLOOR 32
#define NOISE_LITERAL_FLOOR 8

/* Tuned. An alphabet's counts are scaled down whenever they add up to more uses than this. */
#define LITERALS_REMEMBERED 4000
#define SEQUENCES_REMEMBERED 1000
#define SEQUENCES_REMEMBERED_LONG 2000 /* where a frame has several zstd blocks */

/* Format: a literal's Huffman code has 1 to 11 bits. The other alphabets' codes can take a fraction of a
 * bit, and their cap is tuned. */
#define LITERAL_PRICE_MAX (11 * BIT)
#define CODE_PRICE_MAX (10 * BIT)

/* Tuned. Of two paths that are nearly as short, the one with fewer matches is faster to expand. */
#define SEQUENCE_PENALTY (BIT / 2)

/* Prices `n` symbols by their counts, and then lets the counts fade. */
_always_inline_ void price_alphabet(uint32_t *restrict counts,
                                    size_t n,
                                    uint32_t floor,
                                    uint32_t remembered,
                                    int32_t price_min,
                                    int32_t price_max,
                                    int32_t *restrict ret) {
        uint32_t total = n * floor;

        for (size_t i = 0; i < n; i++)
                total += counts[i];

        int32_t whole = log2_cost(total);
        for (size_t i = 0; i < n; i++)
                ret[i] = whole - log2_cost(counts[i] + floor);

        /* No count is above the total, so the products fit. */
        uint32_t scale = (MIN(remembered * COUNT_WEIGHT, total) << 12) / total;
        for (size_t i = 0; i < n; i++) {
                ret[i] = CLAMP(ret[i], price_min, price_max);
                counts[i] = counts[i] * scale >> 12;
        }
}

static void compute_prices(ZstdPrices *prices) {
        uint32_t *counts = prices->statistics.counts, remembered = prices->sequences_remembered;
        int32_t codes[N_MATCH_LENGTH_CODES];

        price_alphabet(counts + SYMBOLS_LITERAL, ELEMENTSOF(prices->literals), prices->literal_floor,
                       LITERALS_REMEMBERED, BIT, LITERAL_PRICE_MAX, prices->literals);

        price_alphabet(counts + SYMBOLS_LITERAL_LENGTH, N_LITERAL_LENGTH_CODES, COUNT_FLOOR, remembered, 0,
                       CODE_PRICE_MAX, codes);
        for (uint32_t length = 0; length < ELEMENTSOF(prices->literal_lengths); length++) {
                unsigned code = literal_length_code(length);

                prices->literal_lengths[length] = codes[code] + literal_length_extra_bits(code) * BIT;
        }

        price_alphabet(counts + SYMBOLS_MATCH_LENGTH, N_MATCH_LENGTH_CODES, COUNT_FLOOR, remembered, 0,
                       CODE_PRICE_MAX, codes);
        for (unsigned code = 0; code < N_MATCH_LENGTH_CODES; code++)
                codes[code] += match_length_extra_bits(code) * BIT + SEQUENCE_PENALTY;
        for (uint32_t length = MATCH_LENGTH_MIN; length <= NICE_LENGTH; length++)
                prices->match_lengths[length] = codes[match_length_code(length)];

        price_alphabet(counts + SYMBOLS_OFFSET, N_OFFSET_CODES, COUNT_FLOOR, remembered, 0, CODE_PRICE_MAX,
                       codes);
        for (uint32_t code = 0; code < N_OFFSET_CODES; code++)
                prices->offers[code] = (codes[code] + code * BIT) / OFFER_PRICE_UNIT << DISTANCE_BITS;
}

/* Every number here is tuned. Literals are like the block's opening bytes, short lengths are likelier than
 * long ones, and repeats are likelier than other offsets. Only in noise can the opening bytes be trusted in
 * full, as elsewhere matches take the commonest. */
void zstd_prices_guess(ZstdPrices *prices, const uint8_t *block, size_t size, bool is_noise) {
        uint32_t *counts = prices->statistics.counts;

        prices->statistics = (ZstdHistogram){};
        prices->literal_floor = is_noise ? NOISE_LITERAL_FLOOR : COUNT_FLOOR;
        prices->sequences_remembered =
                size > ZSTD_BLOCKSIZE_MAX ? SEQUENCES_REMEMBERED_LONG : SEQUENCES_REMEMBERED;

        histogram_add_literals(&prices->statistics, block, MIN(size, 2048U));
        for (unsigned i = SYMBOLS_LITERAL; i < SYMBOLS_LITERAL_LENGTH; i++)
                counts[i] = is_noise ? 2 * counts[i] * COUNT_WEIGHT : MIN(2 * counts[i], 200U) + 4;
        for (unsigned code = 0; code < N_LITERAL_LENGTH_CODES; code++)
                counts[SYMBOLS_LITERAL_LENGTH + code] = 24 * COUNT_WEIGHT / (code + 1);
        for (unsigned code = 0; code < N_MATCH_LENGTH_CODES; code++)
                counts[SYMBOLS_MATCH_LENGTH + code] = 24 * COUNT_WEIGHT / (code + 3);
        for (unsigned code = 0; code < N_OFFSET_CODES; code++)
                counts[SYMBOLS_OFFSET + code] = 24 * COUNT_WEIGHT / (code < 2 ? 2 : 6);
        compute_prices(prices);
}

void zstd_prices_update(ZstdPrices *prices, const ZstdHistogram *chosen) {
        histogram_add(&prices->statistics, chosen, COUNT_WEIGHT);
        compute_prices(prices);
}
