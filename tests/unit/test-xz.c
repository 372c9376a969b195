/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Our own xz decoder against liblzma's, on what liblzma writes and on damaged copies of it. */

#include "test.h"

#if HAVE_XZ

#include <string.h>

#include "codec/bcj.h"
#include "codec/liblzma.h"

/* A second copy of the decoder, in the plain C that other processors run. */
#define RANGE_DECODER_ASSEMBLY 0
#define lzma2_decode lzma2_decode_in_c
#include "codec/lzma2-decode.c" /* NOLINT(bugprone-suspicious-include) */

#define SIZE_LARGEST 300000

static uint8_t plain[SIZE_LARGEST], packed[2 * SIZE_LARGEST], theirs[SIZE_LARGEST];

/* Noise, which becomes raw chunks, or letters and matches at every distance. */
static void fill(size_t size, uint64_t *seed) {
        for (size_t i = 0; i < size;) {
                uint32_t kind = test_random(seed) % 4000;
                size_t length = kind == 0 ? 70000 : 1 + test_random(seed) % (kind % 8 == 1 ? 300 : 6);
                size_t distance = 1 + test_random(seed) % (1U << test_random(seed) % 18);

                for (; length > 0 && i < size; length--, i++)
                        plain[i] = kind % 2 && distance <= i ? plain[i - distance]
                                                             : test_random(seed) % (kind == 0 ? 256 : 20);
        }
}

static size_t pack(size_t size, Bcj filter, uint64_t *seed) {
        lzma_options_lzma options;
        lzma_filter chain[] = { { BCJ_FIRST_STREAM_ID + filter },
                                { LZMA_FILTER_LZMA2, &options },
                                { LZMA_VLI_UNKNOWN } };
        size_t length = 0;

        assert_false(lzma_lzma_preset(&options, test_random(seed) % 5));
        options.dict_size = 4096U << test_random(seed) % 7;
        options.lc = test_random(seed) % 5;
        options.lp = test_random(seed) % (5 - options.lc);
        options.pb = test_random(seed) % 5;
        assert_int_equal(lzma_stream_buffer_encode(chain + (filter == BCJ_NONE), LZMA_CHECK_CRC32, NULL,
                                                   plain, size, packed, &length, sizeof(packed)),
                         LZMA_OK);
        return length;
}

/* The buffers are exact, so that a sanitizer sees any step outside them. */
static bool expands_to(size_t length, const uint8_t *expected, size_t size) {
        _cleanup_free_ uint8_t *input = malloc(length), *output = malloc(size);

        int r = xz_expand_quickly(memcpy(input, packed, length), length, output, size);
        if (r >= 0)
                assert_memory_equal(output, expected, r);
        return r >= 0;
}

static void assert_plain_c_expands(size_t length, size_t size) {
        const uint8_t *header = packed + LZMA_STREAM_HEADER_SIZE;
        _cleanup_free_ uint8_t *output = malloc(size);
        Lzma2Block block = { header + lzma_block_header_size_decode(*header), packed + length, output, size,
                             UINT32_MAX };

        assert_int_equal(lzma2_decode_in_c(&block), size);
        assert_memory_equal(output, plain, size);
}

TEST(reads_what_liblzma_writes) {
        for (uint64_t round = 0; round < 20; round++) {
                uint64_t seed = round;
                size_t size = 2 + test_random(&seed) % (round % 2 ? SIZE_LARGEST - 2 : 100);

                fill(size, &seed);
                size_t length = pack(size, BCJ_NONE, &seed);
                assert_true(expands_to(length, plain, size));
                assert_plain_c_expands(length, size);
                assert_false(expands_to(length, plain, size - 1));
                assert_false(expands_to(length - 1, plain, size));
        }
}

/* Noise holds branches of every processor. The sizes lie around those of the pieces that are filtered. */
TEST(undoes_branch_filters) {
        static const size_t sizes[] = { 1, 4095, 4096, 4097, 4099, 8192, 40001 };
        uint64_t seed = 1;

        for (size_t i = 0; i < 40001; i++)
                plain[i] = test_random(&seed);
        for (Bcj filter = 0; filter < _BCJ_MAX; filter++)
                for (size_t i = 0; i < ELEMENTSOF(sizes) && xz_check_filters(BCJ_BIT(filter), NULL) == 0;
                     i++)
                        assert_true(expands_to(pack(sizes[i], filter, &seed), plain, sizes[i]));
}

TEST(accepts_no_damage_that_liblzma_refuses) {
        for (uint64_t round = 0; round < 30; round++) {
                uint64_t seed = round;
                size_t size = 1 + test_random(&seed) % 600;

                fill(size, &seed);
                size_t length = pack(size, round % 3 ? BCJ_NONE : BCJ_X86, &seed);
                for (size_t i = 0; i < length; i++) {
                        uint8_t flipped = 1U << test_random(&seed) % 8;
                        size_t taken = 0, given = 0;

                        packed[i] ^= flipped;
                        lzma_ret verdict =
                                lzma_stream_buffer_decode(&(uint64_t){ UINT64_MAX }, 0, NULL, packed, &taken,
                                                          length, theirs, &given, size);
                        assert_int_equal(expands_to(length, theirs, size), verdict == LZMA_OK);
                        packed[i] ^= flipped;
                }
        }
}

TEST_MAIN(cmocka_unit_test(reads_what_liblzma_writes),
          cmocka_unit_test(undoes_branch_filters),
          cmocka_unit_test(accepts_no_damage_that_liblzma_refuses))

#else

int main(void) {
        return 77; /* skipped: built without xz */
}

#endif
