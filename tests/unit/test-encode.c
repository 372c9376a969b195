/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Compressing blocks. */

#include <fcntl.h>
#include <string.h>

#include "base/bytes.h"
#include "blocks.h"
#include "codec/lzma-model.h"
#include "codec/lzma-stream.h"
#include "encode/gzip/huffman.h"
#include "encode/gzip/parse.h"
#include "encode/lzma/xz-header.h"

static int size_with(CodecId id, CodecPreset preset, int level) {
        CodecSettings settings = CODEC_SETTINGS(id, KIB(64));

        settings.preset = preset;
        settings.level = level;

        int length = round_trip(&settings, BLOCK_DATA, settings.block_size);
        assert_true(length > 0);
        return length;
}

TEST(presets_and_levels_order_the_sizes) {
        static const int levels[_CODEC_MAX][2] = {
                [CODEC_GZIP] = { 1, 9 }, [CODEC_LZMA] = { 0, 6 },  [CODEC_LZO] = { 1, 8 },
                [CODEC_XZ] = { 0, 6 },   [CODEC_LZ4] = { -20, 9 }, [CODEC_ZSTD] = { -5, 15 },
        };

        fill_words(KIB(64));
        FOR_EACH_CODEC (id) {
                int usual = size_with(id, PRESET_DEFAULT, CODEC_UNSET),
                    high = size_with(id, PRESET_FAST, levels[id][1]);

                assert_true(size_with(id, PRESET_FAST, CODEC_UNSET) > usual);
                assert_true(size_with(id, PRESET_SMALL, CODEC_UNSET) <= MIN(usual, high));
                assert_true(size_with(id, PRESET_SMALL, levels[id][0]) > high);
                if (id != CODEC_LZ4)
                        assert_true(usual <= high * 1.03);
        }
}

/* As in a compressed file: a match of four bytes saves one, and the run behind it costs two. */
TEST(lzo_leaves_out_matches_that_do_not_pay) {
        uint64_t seed = 7;

        if (!HAVE_LZO)
                skip();

        fill_noise(input, KIB(64), &seed);
        memset(input + KIB(60), 0, KIB(4));
        int plain = size_with(CODEC_LZO, PRESET_DEFAULT, CODEC_UNSET);

        for (size_t at = KIB(8); at < KIB(60); at += 100)
                memcpy(input + at, input + at - 5050, 4);
        assert_true(size_with(CODEC_LZO, PRESET_DEFAULT, CODEC_UNSET) <= plain);
}

TEST(what_does_not_shrink_is_stored) {
        uint64_t seed = 2;

        fill_noise(input, KIB(128), &seed);
        FOR_EACH_CODEC (id)
                for (CodecPreset preset = PRESET_DEFAULT; preset <= PRESET_HIGH; preset++) {
                        CodecSettings settings = CODEC_SETTINGS(id, KIB(128));

                        settings.preset = preset;
                        for (size_t size = 0; size < 20000; size = 3 * size + 1)
                                assert_int_equal(round_trip(&settings, BLOCK_DATA, size), 0);
                }

        memset(input, 0, 4096);
        assert_int_equal(round_trip(&CODEC_SETTINGS(CODEC_NONE, 4096), BLOCK_DATA, 4096), 0);
}

TEST(earlier_blocks_leave_no_trace) {
        FOR_EACH_CODEC (id)
                for (CodecPreset preset = PRESET_DEFAULT; preset <= PRESET_HIGH; preset++) {
                        _cleanup_(encoder_freep) Encoder *used = NULL;
                        CodecSettings settings = CODEC_SETTINGS(id, KIB(16));
                        static uint8_t again[KIB(16)];
                        uint64_t seed = 3;

                        settings.preset = preset;
                        assert_int_equal(encoder_new(&settings, &used, NULL), 0);
                        for (int i = 0; i < 12; i++) {
                                BlockKind kind = i % 3 == 0 ? BLOCK_METADATA : BLOCK_DATA;
                                size_t size = 1 + test_random(&seed) %
                                                          (kind == BLOCK_DATA ? KIB(16) : METADATA_SIZE);

                                fill_mixture(size, &seed);
                                int length = round_trip(&settings, kind, size);
                                assert_int_equal(encoder_compress(used, kind, input, size, again), length);
                                assert_memory_equal(again, packed, length);
                        }
                }
}

static bool has_parser(CodecId id) {
        return id != CODEC_GZIP && id != CODEC_LZ4;
}

static void check_parser(CodecId id) {
        uint64_t seed = id;
        int n_shrunk = 0;

        for (int i = 0; i < 200; i++) {
                CodecSettings settings = CODEC_SETTINGS(id, i < 3    ? BLOCK_SIZE_MAX
                                                            : i < 24 ? KIB(256)
                                                                     : 4096);
                size_t size =
                        i % 2 ? settings.block_size : 2 + test_random(&seed) % (settings.block_size - 1);

                settings.preset = i < 24 || i % 5 > 1 ? PRESET_DEFAULT
                                  : i % 5             ? PRESET_COMPAT
                                                      : PRESET_SMALL;
                if (i % 50 == 4)
                        memset(input, i, size);
                else
                        fill_mixture(size, &seed);

                n_shrunk += round_trip(&settings, BLOCK_DATA, size) > 0;
        }
        assert_true(n_shrunk > 100);
}

TEST(our_parsers_against_the_libraries_decoders) {
        FOR_EACH_CODEC (id)
                if (has_parser(id))
                        check_parser(id);
}

/* The longer stretches need several raw chunks, and the last one ends the block. */
TEST(xz_copies_noise_and_keeps_its_model) {
        static const struct {
                size_t start, size;
        } stretches[] = { { KIB(20), KIB(8) }, { KIB(20), KIB(150) }, { KIB(100), KIB(156) } };
        uint64_t seed = 3;

        if (!codec_is_built_in(CODEC_XZ))
                skip();

        for (size_t i = 0; i < ELEMENTSOF(stretches); i++) {
                size_t n_raw = 0, n_resets = 0;

                fill_words(KIB(256));
                fill_noise(input + stretches[i].start, stretches[i].size, &seed);
                assert_true(round_trip(&CODEC_SETTINGS(CODEC_XZ, KIB(256)), BLOCK_DATA, KIB(256)) > 0);

                for (const uint8_t *chunk = packed + XZ_HEADERS_SIZE; *chunk != LZMA2_END;) {
                        bool is_raw = *chunk < LZMA2_CODED;
                        size_t stored = (peek_be32(chunk + (is_raw ? 1 : 3)) >> 16) + 1;

                        n_raw += is_raw ? stored : 0;
                        n_resets += *chunk >= LZMA2_NEW_STATE;
                        chunk += stored + (is_raw ? LZMA2_RAW_HEADER_SIZE : lzma2_coded_header_size(*chunk));
                }
                assert_in_range(n_raw, stretches[i].size - KIB(1), stretches[i].size + 512);
                assert_int_equal(n_resets, 1);
        }
}

/* A run of zeros decides which of the two parsers takes a block. At the end, it lets a match run on into the
 * padding of the encoder's copy. */
TEST(gzip_parser_against_the_librarys_decoder) {
        _cleanup_(encoder_freep) Encoder *encoder = NULL;
        uint64_t seed = 9, n_blocks = 300;

        if (!HAVE_LIBDEFLATE || !codec_is_built_in(CODEC_GZIP))
                skip();

        assert_int_equal(encoder_new(&CODEC_SETTINGS(CODEC_GZIP, BLOCK_SIZE_MAX), &encoder, NULL), 0);
        for (size_t i = 0; i < n_blocks; i++) {
                size_t size = i < 3 ? BLOCK_SIZE_MAX : 64 + random_scale(&seed, 17);
                size_t n_zeros = i % 3 == 0 ? size * 4 / 5 : i % 3 == 1 ? size / 5 : 1 + i % 7;

                if (i % 20 == 0)
                        fill_noise(input, size, &seed);
                else
                        fill_mixture(size, &seed);
                memset(input + (i % 2 ? size - n_zeros : test_random(&seed) % (size - n_zeros)), 0, n_zeros);

                int length = encoder_compress(encoder, BLOCK_DATA, input, size, packed);
                if (length != 0 || (i % 3 == 0 && size > 1024))
                        assert_expands(CODEC_GZIP, length, size);
        }
        assert_int_equal(encoder_parser_counts(encoder).n_blocks, n_blocks);
        assert_int_equal(encoder_parser_counts(encoder).n_fallbacks, 0);
}

/* The longest batch: literals up to a stretch's last byte, where a match starts that the block's end cuts
 * down to two more. */
TEST(a_gzip_batch_fits_its_room) {
#if HAVE_LIBDEFLATE
        static uint8_t padded[PROBE_LENGTH + STRETCH_SIZE + 1 + NEAREST_PADDING];
        static DeflateToken tokens[2 * STRETCH_SIZE];
        static DeflateParser parser;
        static DeflatePrices prices;
        uint8_t *block = padded + PROBE_LENGTH;
        uint64_t seed = 1;

        for (size_t i = 0; i < STRETCH_SIZE + 1; i++)
                block[i] = 'a' + test_random(&seed) % 26;
        memset(mempcpy(block + STRETCH_SIZE - 100, block + STRETCH_SIZE - 1, 2), 0, 12);

        for (size_t i = 0; i < ELEMENTSOF(prices.by_symbol); i++)
                prices.by_symbol[i] = PRICE_OF_BIT;
        for (size_t i = 0; i < ELEMENTSOF(prices.by_length); i++)
                prices.by_length[i] = 20 * PRICE_OF_BIT;

        nearest_finder_init(&parser.finder);
        deflate_parser_load(&parser, block, STRETCH_SIZE + 1, false);
        deflate_parser_set_prices(&parser, &prices);

        assert_int_equal(deflate_parse(&parser, 0, tokens).n_tokens, BATCH_TOKENS_MAX);
#else
        skip();
#endif
}

/* Counts that double give the deepest tree. */
TEST(huffman_codes_are_complete_within_their_limit) {
#if HAVE_LIBDEFLATE
        for (unsigned length_max = 7; length_max <= HUFFMAN_LENGTH_MAX; length_max++)
                for (size_t n_used = 0; n_used <= 22; n_used++) {
                        uint32_t counts[30] = {}, room = 0;
                        uint8_t lengths[30];

                        for (size_t i = 0; i < n_used; i++)
                                counts[i] = 1U << i;
                        huffman_lengths(counts, 30, length_max, lengths);

                        for (size_t i = 0; i < 30; i++) {
                                assert_in_range(lengths[i], counts[i] > 0, length_max);
                                room += lengths[i] > 0 ? 1U << (length_max - lengths[i]) : 0;
                        }
                        assert_int_equal(room, 1U << length_max);
                }
#else
        skip();
#endif
}

/* Text, then machine code and its tables from this program, then noise. */
static void fill_ordinary(void) {
        _cleanup_close_ int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        uint64_t seed = 8;

        fill_words(KIB(160));
        assert_true(read(fd, input + KIB(32), KIB(128)) > (ssize_t) KIB(32));
        fill_noise(input + KIB(160), KIB(32), &seed);
}

static void assert_parsed_without_fallback(CodecId id, CodecPreset preset) {
        _cleanup_(encoder_freep) Encoder *encoder = NULL;
        CodecSettings settings = CODEC_SETTINGS(id, KIB(32));
        size_t step = preset == PRESET_SMALL ? KIB(64) : KIB(32), n_blocks = 0;

        settings.preset = preset;
        settings.bcj = id == CODEC_XZ ? BCJ_BIT(BCJ_X86) | BCJ_BIT(BCJ_ARM64) : 0;
        assert_int_equal(encoder_new(&settings, &encoder, NULL), 0);

        for (size_t at = 0; at < KIB(192); at += step, n_blocks += 2) {
                assert_true(encoder_compress(encoder, BLOCK_DATA, input + at, KIB(32), packed) >= 0);
                assert_true(encoder_compress(encoder, BLOCK_METADATA, input + at, 3000, packed) >= 0);
        }

        /* The compat preset leaves text of few different characters to the library on purpose. */
        ParserCounts counts = encoder_parser_counts(encoder);
        assert_in_range(counts.n_blocks, preset == PRESET_COMPAT ? n_blocks / 2 : n_blocks, n_blocks);
        assert_int_equal(counts.n_fallbacks, 0);
}

TEST(our_parsers_never_fall_back_on_ordinary_data) {
        fill_ordinary();
        FOR_EACH_CODEC (id)
                for (CodecPreset preset = PRESET_DEFAULT; preset <= PRESET_HIGH; preset++)
                        if (has_parser(id) && preset != PRESET_FAST)
                                assert_parsed_without_fallback(id, preset);
}

TEST(damage_is_refused_or_stays_in_bounds) {
        uint64_t seed = 4;

        fill_words(4096);
        FOR_EACH_CODEC (id) {
                _cleanup_(decoder_freep) Decoder *decoder = NULL;
                _cleanup_free_ uint8_t *output = malloc(4096);
                int length = round_trip(&CODEC_SETTINGS(id, 4096), BLOCK_DATA, 4096);

                assert_int_equal(decoder_new(id, &decoder, NULL), 0);
                assert_int_equal(decoder_expand(decoder, packed, length, output, 4095), -EBADMSG);
                assert_int_equal(decoder_expand(decoder, packed, 0, output, 4096), -EBADMSG);
                assert_true(decoder_expand(decoder, packed, length / 2, output, 4096) < 4096);

                for (int i = 0; i < 300; i++) {
                        size_t at = (i % 2 ? test_random(&seed) : (uint32_t) i / 2) % MAX(length, 1);

                        packed[at] ^= 1 << i % 8;
                        int r = decoder_expand(decoder, packed, length, output, 4096);
                        assert_true(r == -EBADMSG || (r >= 0 && r <= 4096));
                        packed[at] ^= 1 << i % 8;
                }
                assert_int_equal(decoder_expand(decoder, packed, length, output, 4096), 4096);
        }
}

TEST_MAIN(cmocka_unit_test(presets_and_levels_order_the_sizes),
          cmocka_unit_test(lzo_leaves_out_matches_that_do_not_pay),
          cmocka_unit_test(what_does_not_shrink_is_stored),
          cmocka_unit_test(earlier_blocks_leave_no_trace),
          cmocka_unit_test(our_parsers_against_the_libraries_decoders),
          cmocka_unit_test(xz_copies_noise_and_keeps_its_model),
          cmocka_unit_test(gzip_parser_against_the_librarys_decoder),
          cmocka_unit_test(a_gzip_batch_fits_its_room),
          cmocka_unit_test(huffman_codes_are_complete_within_their_limit),
          cmocka_unit_test(our_parsers_never_fall_back_on_ordinary_data),
          cmocka_unit_test(damage_is_refused_or_stays_in_bounds))
