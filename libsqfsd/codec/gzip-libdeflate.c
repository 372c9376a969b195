/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A gzip block is one zlib stream (RFC 1950), despite the name. libdeflate expands it. */

#include <libdeflate.h>

#include "codec/backend.h"

static void *create_decoder(void) {
        return libdeflate_alloc_decompressor();
}

static void destroy_decoder(void *state) {
        libdeflate_free_decompressor(state);
}

static int expand(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        size_t expanded;

        if (libdeflate_zlib_decompress(state, input, size, output, capacity, &expanded) !=
            LIBDEFLATE_SUCCESS)
                return -EBADMSG;
        return expanded;
}

const DecoderBackend libdeflate_decoder = { .create = create_decoder,
                                            .destroy = destroy_decoder,
                                            .expand = expand };
