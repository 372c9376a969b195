/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/bytes.h"
#include "codec/evidence.h"
#include "codec/lzma-model.h"
#include "codec/lzma-stream.h"
#include "encode/content-kind.h"
#include "encode/encoder.h"
#include "encode/gzip/huffman.h"
#include "encode/gzip/parse.h"
#include "encode/lzma/bcj-choice.h"
#include "encode/lzma/xz-header.h"
#include "format/format.h"
#include "test.h"

#define FOR_EACH_CODEC(id)                                       \
        for (CodecId id = CODEC_GZIP; (id) < _CODEC_MAX; (id)++) \
                if (codec_is_built_in(id))

static uint8_t input[BLOCK_SIZE_MAX], packed[BLOCK_SIZE_MAX], expanded[BLOCK_SIZE_MAX];

static void fill_noise(uint8_t *bytes, size_t size, uint64_t *seed) {
        for (size_t i = 0; i < size; i++)
                bytes[i] = test_random(seed);
}

/* Small numbers are as likely as large ones. */
static uint32_t random_scale(uint64_t *seed, unsigned bits) {
        uint32_t range = 1U << test_random(seed) % (bits + 1);

        return 1 + test_random(seed) % range;
}

/* Noise and copies of all lengths and distances, in proportions that depend on the seed. */
static void fill_mixture(size_t size, uint64_t *seed) {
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

static void fill_words(size_t size) {
        uint64_t seed = 1;

        for (size_t at = 0; at < size;) {
                uint64_t word = random_scale(&seed, 11);

                for (size_t n = 2 + test_random(&word) % 9; n-- > 0 && at < size;)
                        input[at++] = n == 0 ? ' ' : 'a' + test_random(&word) % 26;
        }
}

static void assert_expands(CodecId id, int length, size_t size) {
        _cleanup_(decoder_freep) Decoder *decoder = NULL;

        assert_in_range(length, 0, MAX(size, 1U) - 1);
        if (length == 0)
                return;

        assert_int_equal(decoder_new(id, &decoder, NULL), 0);
        assert_int_equal(decoder_expand_by_library(decoder, packed, length, expanded, size), size);
        assert_memory_equal(expanded, input, size);
}

static int round_trip(const CodecSettings *settings, BlockKind kind, size_t size) {
        _cleanup_(encoder_freep) Encoder *encoder = NULL;

        assert_int_equal(encoder_new(settings, &encoder, NULL), 0);

        int length = encoder_compress(encoder, kind, input, size, packed);
        assert_expands(settings->id, length, size);
        assert_int_equal(encoder_parser_counts(encoder).n_fallbacks, 0);
        return length;
}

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

static void need(CodecId id) {
        if (!codec_is_built_in(id))
                skip();
}

static void assert_refused(CodecSettings settings, const char *words) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        need(settings.id);
        assert_int_equal(codec_check_settings(&settings, &error), -EINVAL);
        assert_non_null(strstr(sqfsd_error_message(&error), words));
}

#define SETTINGS_WITH(codec, field, value)                                \
        ({                                                                \
                CodecSettings settings_ = CODEC_SETTINGS(codec, KIB(64)); \
                settings_.field = (value);                                \
                settings_;                                                \
        })

TEST(bad_settings_are_named) {
        uint32_t filters;
        CodecId id;

        assert_int_equal(codec_from_name("zst", &id, NULL), -EINVAL);
        assert_int_equal(codec_parse_bcj("arm,armthumb", &filters, NULL), 0);
        assert_int_equal(filters, 0x18);
        assert_int_equal(codec_parse_bcj("arm,", &filters, NULL), -EINVAL);
        assert_int_equal(codec_parse_bcj("", &filters, NULL), -EINVAL);

        assert_refused(SETTINGS_WITH(CODEC_NONE, level, 1), "no levels");
        assert_refused(SETTINGS_WITH(CODEC_NONE, block_size, 5000), "power of two");
        assert_refused(SETTINGS_WITH(CODEC_ZSTD, level, 23), "to 22");
        assert_refused(SETTINGS_WITH(CODEC_ZSTD, bcj, 1), "--compressor xz");
        assert_refused(SETTINGS_WITH(CODEC_LZO, lc, 0), "xz and lzma");
        assert_refused(SETTINGS_WITH(CODEC_GZIP, window_bits, 16), "8 to 15");
        assert_refused(SETTINGS_WITH(CODEC_XZ, dictionary_size, KIB(128)), "block size");
        assert_refused(SETTINGS_WITH(CODEC_XZ, dictionary_size, KIB(20)), "2^n");
        assert_refused(SETTINGS_WITH(CODEC_XZ, pb, 5), "0 to 4");
}

TEST(fingerprints_tell_settings_apart) {
        const CodecSettings all[] = {
                CODEC_SETTINGS(CODEC_XZ, KIB(64)),
                CODEC_SETTINGS(CODEC_XZ, KIB(32)),
                CODEC_SETTINGS(CODEC_LZMA, KIB(64)),
                SETTINGS_WITH(CODEC_XZ, preset, PRESET_SMALL),
                SETTINGS_WITH(CODEC_XZ, level, 0),
                SETTINGS_WITH(CODEC_XZ, bcj, 1),
                SETTINGS_WITH(CODEC_XZ, dictionary_size, 8192),
                SETTINGS_WITH(CODEC_XZ, lc, 0),
                SETTINGS_WITH(CODEC_XZ, lp, 0),
                SETTINGS_WITH(CODEC_XZ, pb, 0),
                SETTINGS_WITH(CODEC_XZ, extreme, true),
                CODEC_SETTINGS(CODEC_GZIP, KIB(64)),
                SETTINGS_WITH(CODEC_GZIP, window_bits, 12),
        };
        char texts[ELEMENTSOF(all)][ENCODER_FINGERPRINT_MAX];

        for (size_t i = 0; i < ELEMENTSOF(all); i++) {
                assert_int_equal(encoder_fingerprint(&all[i], texts[i]), 0);
                for (size_t j = 0; j < i; j++)
                        assert_string_not_equal(texts[i], texts[j]);
        }
        assert_int_equal(encoder_is_slow(&all[0]), codec_is_built_in(CODEC_XZ));
        assert_false(encoder_is_slow(&CODEC_SETTINGS(CODEC_LZ4, 4096)));
}

static void assert_described(CodecId id, const void *body, size_t size, const char *expected) {
        char text[CODEC_TEXT_MAX];
        CodecOptions options;

        assert_int_equal(codec_parse_options(id, body, size, &options, NULL), 0);
        codec_describe_options(&options, text);
        assert_string_equal(text, expected);
}

static void assert_recorded(CodecSettings settings, const char *expected) {
        uint8_t body[CODEC_OPTIONS_MAX];

        assert_described(settings.id, body, codec_write_options(&settings, body), expected);
}

TEST(options_blocks) {
        const char *openwrt =
                "level 9, dictionary 262144, bcj arm,armthumb, lc 0, lp 2, pb 2, nice length 64 (OpenWrt)";
        CodecOptions options;

        assert_recorded(CODEC_SETTINGS(CODEC_XZ, 4096), "");
        assert_recorded(SETTINGS_WITH(CODEC_XZ, bcj, 0x41), "dictionary 65536, bcj x86");
        assert_recorded(SETTINGS_WITH(CODEC_ZSTD, level, 3), "level 3");
        assert_recorded(SETTINGS_WITH(CODEC_ZSTD, level, -3), "");
        assert_recorded(SETTINGS_WITH(CODEC_GZIP, level, 12), "");
        assert_recorded(SETTINGS_WITH(CODEC_GZIP, window_bits, 12), "level 9, window 12");
        assert_recorded(SETTINGS_WITH(CODEC_LZ4, level, 9), "high compression");
        assert_recorded(SETTINGS_WITH(CODEC_LZO, preset, PRESET_FAST), "lzo1x_1");
        assert_recorded(SETTINGS_WITH(CODEC_LZO, level, 3), "lzo1x_999, level 3");

        assert_described(CODEC_XZ, "\x18\0\x09\0\x90\0\x40\0\0\0\x04\0", 12, openwrt);
        assert_described(CODEC_XZ, "\0\0\x04\0\x18\0\x09\0\x90\0\x40\0", 12, openwrt);
        assert_described(CODEC_XZ, "\x14\0\x09\0\x90\0\x40\0\0\0\x04\0", 12,
                         "level 9 extreme, dictionary 262144, lc 0, lp 2, pb 2, nice length 64 (OpenWrt)");
        assert_described(CODEC_LZ4, "\1\0\0\0\2\0\0\0\4\0\0\0", 12, "");

        assert_int_equal(codec_parse_options(CODEC_LZ4, NULL, 0, &options, NULL), -EBADMSG);
        assert_int_equal(codec_parse_options(CODEC_XZ, "\1\0\4\0\0\0\0\0", 8, &options, NULL), -EBADMSG);
        assert_int_equal(codec_parse_options(CODEC_LZO, "\5\0\0\0\0\0\0\0", 8, &options, NULL), -EBADMSG);
}

TEST(any_options_block_gives_usable_settings) {
        uint64_t seed = 5;

        FOR_EACH_CODEC (id)
                for (int i = 0; i < 3000; i++) {
                        uint8_t body[12];

                        for (size_t at = 0; at < sizeof(body); at++)
                                body[at] = test_random(&seed) % 2 ? 0 : random_scale(&seed, 8);

                        CodecSettings settings = codec_settings_from_image(
                                id, KIB(64), (struct iovec){ body, i % 4 * 4 }, &(StreamEvidence){});
                        if (!(settings.bcj & BCJ_BIT(BCJ_RISCV)))
                                assert_int_equal(codec_check_settings(&settings, NULL), 0);
                }
}

/* Calls to a few functions, among filler. */
static void fill_calls(Bcj filter, size_t size) {
        uint64_t seed = 6;

        memset(input, 0, size);
        for (uint32_t at = 0; at < size; at += 16) {
                uint32_t offset = test_random(&seed) % 8 * 0x1230 - at, words = offset >> 2;
                uint32_t instructions[_BCJ_MAX] = {
                        [BCJ_X86] = offset,
                        [BCJ_POWERPC] = __builtin_bswap32(0x48000001 | (offset & 0x3fffffc)),
                        [BCJ_ARM] = 0xeb000000 | (words & 0xffffff),
                        [BCJ_ARMTHUMB] = 0xf800f000 | (offset >> 12 & 0x7ff) | (offset >> 1 & 0x7ff) << 16,
                        [BCJ_SPARC] = __builtin_bswap32(0x40000000 | words),
                        [BCJ_ARM64] = 0x94000000 | (words & 0x3ffffff),
                };

                input[at + 3] = filter == BCJ_X86 ? 0xe8 : 0;
                poke_le32(input + at + 4, instructions[filter]);
                if (filter == BCJ_IA64) {
                        input[at] = 0x11;
                        poke_le64(input + at + 8,
                                  (UINT64_C(5) << 37 | (uint64_t) (offset >> 4 & 0xfffff) << 13) << 23);
                }
        }
}

TEST(each_block_gets_its_filter) {
        CodecSettings plain = CODEC_SETTINGS(CODEC_XZ, KIB(16)), filtered = plain;
        LzmaStreamInfo info;

        need(CODEC_XZ);
        filtered.bcj = BCJ_BIT(BCJ_RISCV) - 1;
        for (Bcj filter = 0; filter < BCJ_RISCV; filter++) {
                fill_calls(filter, KIB(16));
                filtered.preset = filter % 2 ? PRESET_FAST : PRESET_DEFAULT;

                int length = round_trip(&filtered, BLOCK_DATA, KIB(16));
                assert_true(xz_inspect_stream(packed, length, &info));
                assert_int_equal(info.filter, filter);
                assert_true(length < round_trip(&plain, BLOCK_DATA, KIB(16)) * 2 / 3);
        }

#if HAVE_XZ
        fill_words(KIB(16));
        assert_int_equal(bcj_choose(BCJ_ALL, input, KIB(16)), BCJ_NONE);
#endif
}

TEST(settings_are_read_from_streams) {
        struct iovec sample = { packed, CODEC_SAMPLE_SIZE };

        need(CODEC_XZ);
        fill_calls(BCJ_ARM, KIB(64));
        for (int i = 0; i < 4; i++) {
                CodecSettings written =
                        SETTINGS_WITH(i % 2 ? CODEC_XZ : CODEC_LZMA, dictionary_size, KIB(24));

                written.bcj = i % 2 ? BCJ_BIT(BCJ_ARM) : 0;
                written.lc = 0;
                written.lp = written.pb = 2;
                written.extreme = i >= 2;
                round_trip(&written, BLOCK_DATA, KIB(64));

                StreamEvidence evidence = {};
                stream_evidence_add(&evidence, written.id, false, sample);
                CodecSettings read =
                        codec_settings_from_image(written.id, KIB(64), (struct iovec){}, &evidence);
                assert_true(read.lc == 0 && read.lp == 2 && read.pb == 2);
                assert_int_equal(read.dictionary_size, KIB(24));
                assert_int_equal(read.bcj, written.bcj);
        }

        CodecOptions options = { .id = CODEC_XZ };
        assert_null(codec_kernel_objection(&options, KIB(32), sample));
        assert_non_null(codec_kernel_objection(&options, KIB(16), sample));
        packed[7] = 4; /* CRC64 */
        assert_non_null(codec_kernel_objection(&options, KIB(32), sample));
}

TEST(a_small_gzip_window_is_kept) {
        need(CODEC_GZIP);
        fill_words(KIB(64));

        CodecSettings settings = codec_settings_from_image(
                CODEC_GZIP, KIB(64), (struct iovec){ (uint8_t[8]){ 9, [4] = 10 }, 8 }, &(StreamEvidence){});
        assert_true(round_trip(&settings, BLOCK_DATA, KIB(64)) > 0);
        assert_int_equal(packed[0] >> 4, 10 - 8);
}

static void assert_vendor_reads(const void *header, size_t header_size, const uint8_t *stream, size_t size) {
        _cleanup_(decoder_freep) Decoder *decoder = NULL;
        uint8_t block[4096];

        memcpy(mempcpy(block, header, header_size), stream, size);
        assert_int_equal(decoder_new_vendor_lzma(&decoder, NULL), 0);
        assert_int_equal(decoder_expand(decoder, block, header_size + size, expanded, METADATA_SIZE), 4096);
        assert_memory_equal(expanded, input, 4096);
        assert_int_equal(decoder_expand(decoder, block, header_size + size, expanded, 4000), -EBADMSG);
}

TEST(vendor_framings) {
        need(CODEC_LZMA);
        need(CODEC_GZIP);
        fill_words(4096);
        memset(input, 0, 40); /* makes a bare stream look like a header */

        CodecSettings settings = SETTINGS_WITH(CODEC_LZMA, level, 6);
        size_t size = round_trip(&settings, BLOCK_DATA, 4096) - LZMA_HEADER_SIZE;
        const uint8_t *stream = packed + LZMA_HEADER_SIZE;

        assert_vendor_reads(packed, LZMA_HEADER_SIZE, stream, size);
        assert_vendor_reads(packed, 5, stream, size);
        assert_vendor_reads("", 0, stream, size);
        assert_vendor_reads("7zip", 4, stream, size);
        assert_vendor_reads("\2\3\0\x20", 4, stream, size);
        assert_vendor_reads("", 0, packed, round_trip(&CODEC_SETTINGS(CODEC_GZIP, 4096), BLOCK_DATA, 4096));
}

TEST(content_kinds) {
        uint64_t seed = 7;

        assert_int_equal(content_kind("", 0), CONTENT_TEXT);
        assert_int_equal(content_kind("caf\303\251\r\n", 7), CONTENT_TEXT);
        assert_int_equal(content_kind("\177ELF\2\1", 6), CONTENT_EXECUTABLE);
        assert_int_equal(content_kind("\037\213\010", 3), CONTENT_COMPRESSED);
        assert_int_equal(content_kind("\037\213", 2), CONTENT_OTHER);

        fill_noise(input, 4096, &seed);
        assert_int_equal(content_kind(input, 4096), CONTENT_COMPRESSED);
        fill_calls(BCJ_X86, 4096);
        assert_int_equal(content_kind(input, 4096), CONTENT_OTHER);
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
          cmocka_unit_test(damage_is_refused_or_stays_in_bounds),
          cmocka_unit_test(bad_settings_are_named),
          cmocka_unit_test(fingerprints_tell_settings_apart),
          cmocka_unit_test(options_blocks),
          cmocka_unit_test(any_options_block_gives_usable_settings),
          cmocka_unit_test(each_block_gets_its_filter),
          cmocka_unit_test(settings_are_read_from_streams),
          cmocka_unit_test(a_small_gzip_window_is_kept),
          cmocka_unit_test(vendor_framings),
          cmocka_unit_test(content_kinds))
