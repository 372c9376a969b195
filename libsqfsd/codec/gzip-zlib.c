/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Expands gzip blocks in builds without libdeflate. */

#define ZLIB_CONST
#include <zlib.h>

#include "codec/backend.h"

static void *create_decoder(void) {
        _cleanup_free_ z_stream *stream = calloc(1, sizeof(*stream));

        return stream && inflateInit(stream) == Z_OK ? TAKE_PTR(stream) : NULL;
}

static void destroy_decoder(void *state) {
        (void) inflateEnd(state);
        free(state);
}

static int expand(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        z_stream *stream = state;

        if (inflateReset(stream) != Z_OK)
                return -EIO;
        stream->next_in = input;
        stream->avail_in = size;
        stream->next_out = output;
        stream->avail_out = capacity;

        int r = inflate(stream, Z_FINISH);
        if (r == Z_MEM_ERROR)
                return -ENOMEM;
        return r == Z_STREAM_END ? (int) stream->total_out : -EBADMSG;
}

const DecoderBackend zlib_decoder = { .create = create_decoder,
                                      .destroy = destroy_decoder,
                                      .expand = expand };
