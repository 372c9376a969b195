/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An lzo block is one LZO1X stream, whichever algorithm the options block names. */

#include <lzo/lzo1x.h>

#include "codec/backend.h"

static int
expand(_unused_ void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        lzo_uint expanded = capacity;

        return lzo1x_decompress_safe(input, size, output, &expanded, NULL) == LZO_E_OK ? (int) expanded
                                                                                       : -EBADMSG;
}

const DecoderBackend lzo_decoder = { .expand = expand };
