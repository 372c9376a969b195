/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The settings of a codec, and what an image records of them. */

#include <string.h>

#include "base/bytes.h"
#include "blocks.h"
#include "codec/evidence.h"
#include "codec/lzma-model.h"
#include "codec/lzma-stream.h"
#include "encode/content-kind.h"
#include "encode/lzma/bcj-choice.h"
#include "encode/lzma/xz-header.h"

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

TEST_MAIN(cmocka_unit_test(bad_settings_are_named),
          cmocka_unit_test(fingerprints_tell_settings_apart),
          cmocka_unit_test(options_blocks),
          cmocka_unit_test(any_options_block_gives_usable_settings),
          cmocka_unit_test(each_block_gets_its_filter),
          cmocka_unit_test(settings_are_read_from_streams),
          cmocka_unit_test(a_small_gzip_window_is_kept),
          cmocka_unit_test(vendor_framings),
          cmocka_unit_test(content_kinds))
