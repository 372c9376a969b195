/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A zstd block is one frame (RFC 8878). */

#include <zstd.h>
#include <zstd_errors.h>

#include "codec/backend.h"

static void *create_decoder(void) {
        return ZSTD_createDCtx();
}

static void destroy_decoder(void *state) {
        ZSTD_freeDCtx(state);
}

static int expand(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        size_t result = ZSTD_decompressDCtx(state, output, capacity, input, size);

        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
                return -ENOMEM;
        return ZSTD_isError(result) ? -EBADMSG : (int) result;
}

const DecoderBackend zstd_decoder = { .create = create_decoder,
                                      .destroy = destroy_decoder,
                                      .expand = expand };
