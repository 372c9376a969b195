/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Blocks as a vendor's kernel expects them. Such a kernel has one framing built in, often with fixed lc, lp
 * and pb, and perhaps another for metadata. So each kind of block has an ordinary encoder of zlib or legacy
 * lzma, and the header that it writes is replaced by that of an old block. */

#include <string.h>

#include "base/bytes.h"
#include "codec/lzma-stream.h"
#include "encode/backend.h"

#define DICTIONARY_SIZE_MIN 4096U
#define LZMA_LEVEL_MAX 9

typedef struct FramedEncoder {
        const CodecSettings *settings;
        Encoder *encoders[2]; /* by block kind; made on first use */
} FramedEncoder;

static const BlockFraming *framing_of(const CodecSettings *settings, BlockKind kind) {
        return kind == BLOCK_DATA ? &settings->data_framing : &settings->metadata_framing;
}

CodecSettings framed_settings(const CodecSettings *settings, BlockKind kind) {
        const BlockFraming *framing = framing_of(settings, kind);
        bool is_lzma = framing->kind == FRAMING_LZMA;
        CodecSettings plain = CODEC_SETTINGS(is_lzma ? CODEC_LZMA : CODEC_GZIP,
                                             kind == BLOCK_DATA ? settings->block_size : METADATA_SIZE);

        /* In an image of both codecs, the level was checked for only one. */
        plain.preset = settings->preset;
        plain.level = settings->level;
        if (has_level(settings) && plain.id != settings->id)
                plain.level = CLAMP(settings->level, 1, LZMA_LEVEL_MAX);
        if (!is_lzma)
                return plain;

        plain.lc = framing->lc;
        plain.lp = framing->lp;
        plain.pb = framing->pb;
        plain.no_end_marker = !framing->has_end_marker;

        /* No match may reach further back than the header declares. */
        if (framing->dictionary_size > 0 && framing->dictionary_size < plain.block_size)
                plain.dictionary_size =
                        MAX(1U << (31 - __builtin_clz(framing->dictionary_size)), DICTIONARY_SIZE_MIN);
        return plain;
}

static uint64_t memory(const CodecSettings *settings) {
        CodecSettings data = framed_settings(settings, BLOCK_DATA),
                      metadata = framed_settings(settings, BLOCK_METADATA);

        return sizeof(FramedEncoder) + encoder_memory(&data) + encoder_memory(&metadata);
}

static void *create(const CodecSettings *settings) {
        FramedEncoder *encoder = calloc(1, sizeof(*encoder));

        if (encoder)
                encoder->settings = settings;
        return encoder;
}

static void destroy(void *state) {
        FramedEncoder *encoder = state;

        for (size_t i = 0; i < ELEMENTSOF(encoder->encoders); i++)
                encoder_free(encoder->encoders[i]);
        free(encoder);
}

/* `block` is legacy lzma of `length` bytes, which expands to `size`. Returns as encoder_compress() does. */
static int replace_header(const BlockFraming *framing, uint8_t *block, size_t length, size_t size) {
        size_t stream_size = length - LZMA_HEADER_SIZE;

        if (framing->header_size + stream_size >= size)
                return 0;

        memmove(block + framing->header_size, block + LZMA_HEADER_SIZE, stream_size);
        memcpy(block, framing->header, framing->header_size);
        if (framing->has_length)
                poke_le64(block + framing->header_size - sizeof(uint64_t), size);
        return framing->header_size + stream_size;
}

static int compress_block(void *state, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        FramedEncoder *encoder = state;
        const BlockFraming *framing = framing_of(encoder->settings, kind);
        int r;

        if (!encoder->encoders[kind]) {
                CodecSettings plain = framed_settings(encoder->settings, kind);

                r = encoder_new(&plain, &encoder->encoders[kind], NULL);
                if (r < 0)
                        return r;
        }

        r = encoder_compress(encoder->encoders[kind], kind, input, size, output);
        return r > 0 && framing->kind == FRAMING_LZMA ? replace_header(framing, output, r, size) : r;
}

const EncoderBackend framed_encoder = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
