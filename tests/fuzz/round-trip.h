/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Compresses a block with one of our parsers, and has the library expand it. Both variants of the parser
 * must give the same bytes. The input is eight bytes of settings, and then a script for the block. */

#if HAVE_GZIP
#include <zlib.h>
#endif

#include "block-script.h"
#include "codec/bcj.h"
#include "codec/settings.h"
#include "encode/encoder.h"

/* Enough for several LZMA2 chunks, and for two zstd blocks. Few inputs get it, as it takes seconds. */
#define NOISE_LARGE KIB(200)
#define NOISE_USUAL KIB(4)

static CodecSettings read_settings(BlockScript *script, CodecId id) {
        static const CodecPreset presets[] = { PRESET_DEFAULT, PRESET_DEFAULT, PRESET_COMPAT, PRESET_SMALL,
                                               PRESET_HIGH };
        CodecSettings settings = CODEC_SETTINGS(id, BLOCK_SIZE_MIN << script_byte(script) % 9);

        settings.preset = presets[script_byte(script) % ELEMENTSOF(presets)];
        script->noise_left =
                script_byte(script) == 0xff && settings.preset != PRESET_SMALL ? NOISE_LARGE : NOISE_USUAL;

        uint8_t legacy = script_byte(script), filters = script_byte(script),
                dictionary = script_byte(script), literals = script_byte(script),
                positions = script_byte(script);
        if (id != CODEC_XZ)
                return settings;

        /* Older releases of liblzma lack the last filter. */
        if (legacy % 2)
                settings.id = CODEC_LZMA;
        else
                settings.bcj = filters & (BCJ_BIT(BCJ_RISCV) - 1);
        if (dictionary > 0)
                settings.dictionary_size =
                        MIN((2U + dictionary % 2) << (11 + dictionary / 2 % 9), settings.block_size);
        if (literals > 0) {
                settings.lc = literals % 5;
                settings.lp = literals / 5 % (5 - settings.lc);
        }
        if (positions > 0)
                settings.pb = positions % 5;
        return settings;
}

/* The buffers are exact, so that a sanitizer sees any step outside them. */
static void check_block(_unused_ CodecId id,
                        Encoder *encoder,
                        Encoder *scalar,
                        Decoder *decoder,
                        BlockKind kind,
                        const uint8_t *block,
                        size_t size) {
        _cleanup_free_ uint8_t *input = malloc(size), *packed = malloc(size), *expanded = malloc(size);

        fuzz_require(input && packed && expanded);
        int length = encoder_compress(encoder, kind, memcpy(input, block, size), size, packed);

        fuzz_require(length >= 0 && (size_t) length < size);
        fuzz_require(encoder_parser_counts(encoder).n_fallbacks == 0);
        fuzz_require(encoder_compress(scalar, kind, input, size, expanded) == length);
        fuzz_require(memcmp(expanded, packed, length) == 0);
        if (length == 0)
                return;

        fuzz_require(decoder_expand_by_library(decoder, packed, length, expanded, size) == (int) size);
        fuzz_require(memcmp(expanded, block, size) == 0);

#if HAVE_GZIP
        /* Linux uses zlib, which refuses some codes that libdeflate takes. */
        if (id == CODEC_GZIP)
                fuzz_require(uncompress(expanded, &(uLongf){ size }, packed, length) == Z_OK);
#endif
}

static void round_trip(CodecId id, const uint8_t *data, size_t size) {
        _cleanup_(encoder_freep) Encoder *encoder = NULL, *scalar = NULL;
        _cleanup_(decoder_freep) Decoder *decoder = NULL;
        static uint8_t block[BLOCK_SIZE_MAX];
        BlockScript script = { data, data + size };

        CodecSettings settings = read_settings(&script, id);
        size_t n = script_run(&script, block, settings.block_size);
        if (n == 0 || !codec_is_built_in(id))
                return;

        fuzz_require(encoder_new(&settings, &encoder, NULL) == 0 &&
                     decoder_new(settings.id, &decoder, NULL) == 0);
        settings.no_vectors = true;
        fuzz_require(encoder_new(&settings, &scalar, NULL) == 0);
        check_block(id, encoder, scalar, decoder, BLOCK_DATA, block, n);

        /* The second block meets whatever the first has left in the encoder. */
        size_t tail = MIN(n / 8 + 1, (size_t) METADATA_SIZE);
        check_block(id, encoder, scalar, decoder, BLOCK_METADATA, block + n - tail, tail);
}
