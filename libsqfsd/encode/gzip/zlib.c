/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* gzip through zlib: for windows under 32 KiB, and for builds without libdeflate. */

#define ZLIB_CONST
#include <zlib.h>

#include "encode/backend.h"

static uint64_t memory(_unused_ const CodecSettings *settings) {
        return KIB(288);
}

static void *create_encoder(const CodecSettings *settings) {
        _cleanup_free_ z_stream *stream = calloc(1, sizeof(*stream));
        int window_bits = settings->window_bits ?: GZIP_WINDOW_BITS_MAX;

        if (!stream || deflateInit2(stream, choose_level(settings, 1, 9, 9), Z_DEFLATED, window_bits, 8,
                                    Z_DEFAULT_STRATEGY) != Z_OK)
                return NULL;
        return TAKE_PTR(stream);
}

static void destroy_encoder(void *state) {
        (void) deflateEnd(state);
        free(state);
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        z_stream *stream = state;

        if (deflateReset(stream) != Z_OK)
                return -EIO;
        stream->next_in = input;
        stream->avail_in = size;
        stream->next_out = output;
        stream->avail_out = size;
        return deflate(stream, Z_FINISH) == Z_STREAM_END && stream->total_out < size
                       ? (int) stream->total_out
                       : 0;
}

const EncoderBackend zlib_encoder = {
        .functions = FUNCTION_NAMES("deflateInit2_", "deflateReset", "deflate"),
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
