/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cache/sha256-pair.h"
#include "test.h"

static void assert_same_digest(Digest *a, Digest *b) {
        uint8_t first[DIGEST_SIZE_MAX], second[DIGEST_SIZE_MAX];

        digest_finish(a, first);
        digest_finish(b, second);
        assert_memory_equal(first, second, digest_size(DIGEST_SHA256));
}

TEST(test_a_pair_gives_the_digests_of_libcrypto) {
        uint8_t bytes[1000];
        uint64_t seed = 1;
        Digest empty;

        assert_int_equal(digest_init(&empty, DIGEST_SHA256, NULL), 0);
        for (size_t i = 0; i < sizeof(bytes); i++)
                bytes[i] = test_random(&seed);

        for (size_t round = 0; round < 5000; round++) {
                Digest paired[2] = { empty, empty }, single[2];
                struct iovec inputs[2];

                for (size_t i = 0; i < 2; i++) {
                        /* Now and then the two have come unequally far. */
                        digest_add(&paired[i], bytes, round % 130 + (round % 7 == i));
                        inputs[i].iov_base = bytes + test_random(&seed) % 500;
                        inputs[i].iov_len = test_random(&seed) % 500;
                        single[i] = paired[i];
                        digest_add(&single[i], inputs[i].iov_base, inputs[i].iov_len);
                }

                sha256_add_pair(paired, inputs);
                assert_same_digest(&paired[0], &single[0]);
                assert_same_digest(&paired[1], &single[1]);
        }
}

TEST_MAIN(cmocka_unit_test(test_a_pair_gives_the_digests_of_libcrypto))
