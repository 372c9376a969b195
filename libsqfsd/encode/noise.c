/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Recognises noise in a few letters.
 *
 * Problem. In random text of two or four letters, every position has a match of ten or twenty bytes by mere
 * chance, which takes more bits than its literals would. But once a parser has taken some, matches are
 * priced as common and literals as rare, and it takes them all. That is slow, and up to 15% larger.
 *
 * Method. A sample of the bytes prices each letter. At a few positions, the longest match is then weighed:
 * its letters' bits, less those of its distance. By chance alone that *gain* is a bit or two. If it is no
 * more on average, only matches that are too long to be chance are searched for. */

#include "encode/path.h"

/* All of these are tuned. */
#define N_LETTER_SAMPLES 512
#define N_MATCH_SAMPLES 128
#define SAMPLE_DEPTH 64
#define SAMPLE_LENGTH_MAX 64
#define ENTROPY_MAX (5 * BIT / 2)
#define GAIN_MAX (8 * BIT) /* of one sample, so that a few true copies do not decide */
#define CHANCE_GAIN (5 * BIT / 2)
#define FAR_MATCH_PRICE (24 * BIT)
#define NOISE_DEPTH 8

/* By steps of the golden ratio, the samples spread evenly and fall into no column of a table. */
static uint32_t sample_position(uint32_t i, size_t size) {
        return (uint64_t) (uint32_t) (i * UINT32_C(0x9e3779b9)) * size >> 32;
}

/* Returns the mean price, which is the entropy. */
static uint32_t price_letters(const MatchFinder *finder, size_t size, uint16_t ret[256]) {
        uint16_t counts[256] = {};
        uint32_t sum = 0;

        for (uint32_t i = 0; i < N_LETTER_SAMPLES; i++)
                counts[finder->data[sample_position(i, size)]]++;
        for (size_t i = 0; i < ELEMENTSOF(counts); i++) {
                ret[i] = log2_cost(N_LETTER_SAMPLES) - log2_cost(counts[i] ?: 1);
                sum += counts[i] * ret[i];
        }
        return sum / N_LETTER_SAMPLES;
}

static int32_t mean_gain(const MatchFinder *finder, size_t size, const uint16_t prices[256]) {
        int32_t sum = 0;

        for (uint32_t i = 0; i < N_MATCH_SAMPLES; i++) {
                uint32_t position = sample_position(i, size - SAMPLE_LENGTH_MAX);
                Match matches[MATCHES_MAX];

                size_t n =
                        match_finder_search(finder, position, 0, SAMPLE_LENGTH_MAX, SAMPLE_DEPTH, matches);
                if (n == 0)
                        continue;

                int32_t gain = -(int32_t) log2_cost(matches[n - 1].distance);
                for (uint32_t j = 0; j < matches[n - 1].length; j++)
                        gain += prices[finder->data[position + j]];
                sum += MIN(gain, GAIN_MAX);
        }
        return sum / N_MATCH_SAMPLES;
}

ParseEffort
effort_for_noise(ParseEffort effort, const MatchFinder *finder, size_t size, uint32_t entropy_min) {
        uint16_t prices[256];

        if (size < 8 * N_LETTER_SAMPLES)
                return effort;

        uint32_t entropy = price_letters(finder, size, prices);
        if (entropy < entropy_min || entropy > ENTROPY_MAX || mean_gain(finder, size, prices) > CHANCE_GAIN)
                return effort;

        effort.depth = NOISE_DEPTH;
        effort.chance_length = FAR_MATCH_PRICE / entropy;
        return effort;
}
