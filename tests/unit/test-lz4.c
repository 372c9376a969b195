/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Our encoders for lz4 against the library. */

#include "test.h"

#if HAVE_LZ4

#include <lz4.h>
#include <lz4hc.h>

#include "encode/encoder.h"
#include "encode/lz4/greedy.h"

/* Copies of earlier bytes, with one piece in `noise_share` of 8 random. */
static void fill(uint8_t *bytes, size_t size, unsigned noise_share, uint64_t *seed) {
        for (size_t i = 0; i < size;) {
                bool is_noise = test_random(seed) % 8 < noise_share;
                size_t length = 1 + test_random(seed) % (1U << test_random(seed) % 11);
                size_t distance = 1 + test_random(seed) % (1U << test_random(seed) % 18);

                for (; length > 0 && i < size; length--, i++)
                        bytes[i] = is_noise || distance > i ? test_random(seed) : bytes[i - distance];
        }
}

TEST(gives_the_blocks_of_liblz4) {
        static Lz4Greedy greedy;

        if (sizeof(void *) < 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) {
                print_message("liblz4 gives these blocks only on a 64-bit little-endian host\n");
                skip();
        }

        for (uint64_t round = 0; round < 300; round++) {
                uint64_t seed = round;

                /* Around the shortest block that can hold a match, around the change of hash, and any. */
                const size_t sizes[] = { 2 + round / 3 % 50, 65540 + round / 3 % 12,
                                         2 + test_random(&seed) % 200000 };
                size_t size = sizes[round % 3];
                unsigned acceleration = round % 7 == 0 ? 1 + test_random(&seed) % 70 : 1;
                _cleanup_free_ uint8_t *input = malloc(size), *ours = malloc(size), *theirs = malloc(size);

                fill(input, size, test_random(&seed) % 9, &seed);
                int length =
                        LZ4_compress_fast((char *) input, (char *) theirs, size, size - 1, acceleration);

                assert_int_equal(lz4_greedy_compress(&greedy, input, size, ours, acceleration), length);
                assert_memory_equal(ours, theirs, length);
        }
}

static size_t take_length(const uint8_t **next, size_t length) {
        if (length == 15)
                do
                        length += **next;
                while (*(*next)++ == 255);
        return length;
}

/* Linux refuses a block that breaks these rules. liblz4 lets it pass if the buffer is larger. */
static void assert_end_rules(const uint8_t *next, size_t size) {
        for (size_t at = 0;;) {
                uint8_t token = *next++;
                size_t n_literals = take_length(&next, token >> 4);

                at += n_literals;
                if (at == size)
                        return;

                assert_true(at + 12 <= size);
                next += n_literals + 2;
                at += 4 + take_length(&next, token & 15);
                assert_true(at + 5 <= size);
        }
}

TEST(the_high_preset_is_as_small_as_level_12) {
        CodecSettings settings = CODEC_SETTINGS(CODEC_LZ4, KIB(128));
        _cleanup_(encoder_freep) Encoder *encoder = NULL;
        size_t our_total = 0, their_total = 0;

        settings.preset = PRESET_HIGH;
        assert_int_equal(encoder_new(&settings, &encoder, NULL), 0);

        for (uint64_t round = 0; round < 600; round++) {
                uint64_t seed = round;
                size_t size = 2 + test_random(&seed) % (round % 100 == 0 ? 100000 : round % 2 ? 60 : 2000);
                _cleanup_free_ uint8_t *input = malloc(size), *ours = malloc(size), *theirs = malloc(size);

                fill(input, size, test_random(&seed) % 9, &seed);
                int length = encoder_compress(encoder, BLOCK_DATA, input, size, ours);
                assert_in_range(length, 0, size - 1);
                if (length > 0)
                        assert_end_rules(ours, size);

                our_total += (size_t) length ?: size;
                their_total += (size_t) LZ4_compress_HC((char *) input, (char *) theirs, size, size - 1, 12)
                                       ?: size;
        }

        assert_int_equal(encoder_parser_counts(encoder).n_blocks, 600);
        assert_int_equal(encoder_parser_counts(encoder).n_fallbacks, 0);
        assert_in_range(our_total, 1, their_total + their_total / 10000);
}

#else

TEST(gives_the_blocks_of_liblz4) {
        print_message("needs liblz4\n");
        skip();
}

TEST(the_high_preset_is_as_small_as_level_12) {
        print_message("needs liblz4\n");
        skip();
}

#endif

TEST_MAIN(cmocka_unit_test(gives_the_blocks_of_liblz4),
          cmocka_unit_test(the_high_preset_is_as_small_as_level_12))
