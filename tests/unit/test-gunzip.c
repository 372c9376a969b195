/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

/* Included whole, so that each case can also run without ISA-L. */
#include "source/tar/gunzip.c" /* NOLINT(bugprone-suspicious-include) */

#include "base/array.h"
#include "test.h"

typedef struct Sample {
        Buffer plain, packed;
} Sample;

static void sample_done(Sample *sample) {
        array_done(&sample->plain);
        array_done(&sample->packed);
}

/* A member of random text of `n_letters` letters, whose header has every optional field. */
static void add_member(Sample *sample, size_t size, unsigned n_letters, int level) {
        uint8_t text[] = "text";
        gz_header header = { .extra = text, .extra_len = 4, .name = text, .comment = text, .hcrc = true };
        z_stream zlib = {};
        uint64_t seed = size + 1;

        assert_int_equal(array_reserve(&sample->plain, size + 1), 0);
        assert_int_equal(array_reserve(&sample->packed, 2 * size + 100), 0);
        zlib.next_in = sample->plain.items + sample->plain.n;
        zlib.avail_in = size;
        zlib.next_out = sample->packed.items + sample->packed.n;
        zlib.avail_out = 2 * size + 100;
        for (size_t i = 0; i < size; i++)
                sample->plain.items[sample->plain.n++] = 'a' + test_random(&seed) % n_letters;

        assert_int_equal(deflateInit2(&zlib, level, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY),
                         Z_OK);
        assert_int_equal(deflateSetHeader(&zlib, &header), Z_OK);
        assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
        sample->packed.n += zlib.total_out;
        assert_int_equal(deflateEnd(&zlib), Z_OK);
}

/* Returns 1 if that gives the sample's plain bytes, 0 if others, -ENODATA if it is cut short, or -EBADMSG.
 */
static int inflate_in_pieces(const Sample *sample, size_t size, size_t piece, bool with_isal) {
        _cleanup_(gunzip_freep) Gunzip *gunzip = NULL;
        _cleanup_array_ Buffer output = {};
        const void *bytes;
        ssize_t n;

        if (gunzip_new("sample", &gunzip, NULL) < 0)
                return -ENOMEM;
        assert_int_equal(gunzip->has_isal, HAVE_ISAL);
        gunzip->has_isal &= with_isal;

        for (size_t done = 0; done < size; done += piece) {
                gunzip_feed(gunzip, sample->packed.items + done, MIN(piece, size - done));
                while ((n = gunzip_read(gunzip, &bytes, NULL)) > 0)
                        assert_int_equal(buffer_append(&output, bytes, n), 0);
                if (n < 0)
                        return n;
        }
        if (gunzip_is_in_member(gunzip))
                return -ENODATA;
        return output.items && output.n == sample->plain.n &&
               memcmp(output.items, sample->plain.items, output.n) == 0;
}

static void assert_result(const Sample *sample, size_t size, size_t piece, int expected) {
        assert_int_equal(inflate_in_pieces(sample, size, piece, false), expected);
        assert_int_equal(inflate_in_pieces(sample, size, piece, true), expected);
}

TEST(test_members_split_anywhere) {
        _cleanup_(sample_done) Sample sample = {};

        for (size_t size = 0; size < 12; size++) {
                add_member(&sample, size, 3, 0);
                add_member(&sample, size, 3, 9);
                add_member(&sample, 40 * size, 5, 9);
                assert_int_equal(buffer_append(&sample.packed, "\0\0", size % 3), 0);
        }
        for (size_t piece = 1; piece < 100; piece++)
                assert_result(&sample, sample.packed.n, piece, 1);
        assert_result(&sample, sample.packed.n, sample.packed.n, 1);
}

/* The input can run out while output is still held back. */
TEST(test_output_ends_near_a_full_buffer) {
        static const int extras[] = { -1, 0, 1, 300, 40000 };

        for (size_t i = 0; i < ELEMENTSOF(extras); i++) {
                _cleanup_(sample_done) Sample sample = {};

                add_member(&sample, OUTPUT_SIZE + extras[i], 1, 6);
                assert_result(&sample, sample.packed.n, sample.packed.n, 1);
                assert_result(&sample, sample.packed.n, 1, 1);
        }
}

TEST(test_every_cut_is_noticed) {
        _cleanup_(sample_done) Sample sample = {};

        add_member(&sample, 300, 5, 6);
        size_t boundary = sample.packed.n;
        add_member(&sample, 20, 5, 0);

        for (size_t size = 1; size < sample.packed.n; size++)
                assert_result(&sample, size, size, size == boundary ? 0 : -ENODATA);
}

TEST(test_damage_is_noticed) {
        _cleanup_(sample_done) Sample sample = {};

        add_member(&sample, 300, 5, 6);
        size_t size = sample.packed.n;

        for (size_t bit = 0; bit < 8 * size; bit++) {
                sample.packed.items[bit / 8] ^= 1 << bit % 8;
                if (bit / 8 >= size - 8)
                        assert_result(&sample, size, 7, -EBADMSG);
                else /* some bits are padding */
                        assert_int_equal(MAX(inflate_in_pieces(&sample, size, 7, true), -1),
                                         inflate_in_pieces(&sample, size, 7, false) == 1 ? 1 : -1);
                sample.packed.items[bit / 8] ^= 1 << bit % 8;
        }

        assert_int_equal(buffer_append(&sample.packed, "garbage", 7), 0);
        assert_result(&sample, sample.packed.n, sample.packed.n, -EBADMSG);
}

TEST_MAIN(cmocka_unit_test(test_members_split_anywhere),
          cmocka_unit_test(test_output_ends_near_a_full_buffer),
          cmocka_unit_test(test_every_cut_is_noticed),
          cmocka_unit_test(test_damage_is_noticed))
