/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Blocks to compress, and the check that a codec's library expands them again. */

#include "encode/encoder.h"
#include "format/format.h"
#include "test.h"

#define FOR_EACH_CODEC(id)                                       \
        for (CodecId id = CODEC_GZIP; (id) < _CODEC_MAX; (id)++) \
                if (codec_is_built_in(id))

static uint8_t input[BLOCK_SIZE_MAX], packed[BLOCK_SIZE_MAX], expanded[BLOCK_SIZE_MAX];

static inline void fill_noise(uint8_t *bytes, size_t size, uint64_t *seed) {
        for (size_t i = 0; i < size; i++)
                bytes[i] = test_random(seed);
}

/* Small numbers are as likely as large ones. */
static inline uint32_t random_scale(uint64_t *seed, unsigned bits) {
        uint32_t range = 1U << test_random(seed) % (bits + 1);

        return 1 + test_random(seed) % range;
}

/* Noise and copies of all lengths and distances, in proportions that depend on the seed. */
static inline void fill_mixture(size_t size, uint64_t *seed) {
        unsigned noise_bits = test_random(seed) % 18, copy_bits = 2 + test_random(seed) % 11;
        uint8_t alphabet = test_random(seed) % 2 ? 0xff : test_random(seed);
        size_t distance = 1;

        for (size_t at = 0; at < size;) {
                for (size_t n = random_scale(seed, noise_bits) - (at > 0); n > 0 && at < size; n--)
                        input[at++] = test_random(seed) & alphabet;
                assert(at > 0);
                if (test_random(seed) % 4 != 0)
                        distance = 1 + (random_scale(seed, 20) - 1) % at;
                for (size_t n = random_scale(seed, copy_bits); n > 0 && at < size; n--, at++)
                        input[at] = input[at - distance];
        }
}

static inline void fill_words(size_t size) {
        uint64_t seed = 1;

        for (size_t at = 0; at < size;) {
                uint64_t word = random_scale(&seed, 11);

                for (size_t n = 2 + test_random(&word) % 9; n-- > 0 && at < size;)
                        input[at++] = n == 0 ? ' ' : 'a' + test_random(&word) % 26;
        }
}

static inline void assert_expands(CodecId id, int length, size_t size) {
        _cleanup_(decoder_freep) Decoder *decoder = NULL;

        assert_in_range(length, 0, MAX(size, 1U) - 1);
        if (length == 0)
                return;

        assert_int_equal(decoder_new(id, &decoder, NULL), 0);
        assert_int_equal(decoder_expand_by_library(decoder, packed, length, expanded, size), size);
        assert_memory_equal(expanded, input, size);
}

static inline int round_trip(const CodecSettings *settings, BlockKind kind, size_t size) {
        _cleanup_(encoder_freep) Encoder *encoder = NULL;

        assert_int_equal(encoder_new(settings, &encoder, NULL), 0);

        int length = encoder_compress(encoder, kind, input, size, packed);
        assert_expands(settings->id, length, size);
        assert_int_equal(encoder_parser_counts(encoder).n_fallbacks, 0);
        return length;
}
