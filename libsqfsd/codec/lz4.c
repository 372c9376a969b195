/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An lz4 block is in the library's block format, without a frame. */

#include <lz4.h>

#include "codec/backend.h"

static int
expand(_unused_ void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        int expanded = LZ4_decompress_safe((const char *) input, (char *) output, size, capacity);

        return expanded < 0 ? -EBADMSG : expanded;
}

const DecoderBackend lz4_decoder = { .expand = expand };
