/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* gzip through zlib: for windows under 32 KiB, for its strategies, and for builds without libdeflate. */

#define ZLIB_CONST
#include <string.h>
#include <zlib.h>

#include "encode/backend.h"

typedef struct ZlibEncoder {
        z_stream stream;
        int level;
        unsigned strategies;
        uint8_t attempt[]; /* only with strategies */
} ZlibEncoder;

static size_t state_size(const CodecSettings *settings) {
        return sizeof(ZlibEncoder) + (settings->strategies ? largest_input(settings) : 0);
}

static uint64_t memory(const CodecSettings *settings) {
        return KIB(288) + state_size(settings);
}

static void *create_encoder(const CodecSettings *settings) {
        _cleanup_free_ ZlibEncoder *encoder = calloc(1, state_size(settings));
        int window_bits = settings->window_bits ?: GZIP_WINDOW_BITS_MAX;

        if (!encoder)
                return NULL;

        encoder->level = choose_level(settings, 1, 9, 9);
        encoder->strategies = settings->strategies;
        if (deflateInit2(&encoder->stream, encoder->level, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY) !=
            Z_OK)
                return NULL;
        return TAKE_PTR(encoder);
}

static void destroy_encoder(void *state) {
        ZlibEncoder *encoder = state;

        (void) deflateEnd(&encoder->stream);
        free(encoder);
}

static int
deflate_block(ZlibEncoder *encoder, int strategy, const uint8_t *input, size_t size, uint8_t *output) {
        z_stream *stream = &encoder->stream;

        if (deflateReset(stream) != Z_OK || deflateParams(stream, encoder->level, strategy) != Z_OK)
                return -EIO;
        stream->next_in = input;
        stream->avail_in = size;
        stream->next_out = output;
        stream->avail_out = size;
        return deflate(stream, Z_FINISH) == Z_STREAM_END && stream->total_out < size
                       ? (int) stream->total_out
                       : 0;
}

static int compress_block(void *state, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        ZlibEncoder *encoder = state;
        int best = 0;

        if (encoder->strategies == 0 || kind != BLOCK_DATA)
                return deflate_block(encoder, Z_DEFAULT_STRATEGY, input, size, output);

        for (int strategy = Z_DEFAULT_STRATEGY; strategy <= Z_FIXED; strategy++) {
                int length = encoder->strategies & 1U << strategy
                                     ? deflate_block(encoder, strategy, input, size, encoder->attempt)
                                     : 0;
                if (length < 0)
                        return length;
                if (length > 0 && (best == 0 || length < best))
                        memcpy(output, encoder->attempt, best = length);
        }
        return best;
}

const EncoderBackend zlib_encoder = {
        .functions = FUNCTION_NAMES("deflateInit2_", "deflateReset", "deflate"),
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
