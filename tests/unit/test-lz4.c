/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Our stand-in for liblz4's fast mode against the library, on a host whose blocks it is to give. */

#include "test.h"

#if HAVE_LZ4 && __SIZEOF_POINTER__ == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__

#include <lz4.h>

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

#else

TEST(gives_the_blocks_of_liblz4) {
        print_message("needs liblz4 on a 64-bit little-endian host\n");
        skip();
}

#endif

TEST_MAIN(cmocka_unit_test(gives_the_blocks_of_liblz4))
