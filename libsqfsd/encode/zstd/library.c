/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One frame for each block, made in one call, so that it declares no window larger than the block. */

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#include <zstd_errors.h>

#include "encode/backend.h"

typedef struct ZstdEncoder {
        const CodecSettings *settings;
        ZSTD_CCtx *context;
} ZstdEncoder;

static int level_of(const CodecSettings *settings) {
        return choose_level(settings, 3, ZSTD_LEVEL_IMPLIED, 22);
}

static bool is_slow(const CodecSettings *settings) {
        return level_of(settings) >= 3;
}

static uint64_t memory(const CodecSettings *settings) {
        return ZSTD_estimateCCtxSize_usingCParams(
                ZSTD_getCParams(level_of(settings), largest_input(settings), 0));
}

static void *create_encoder(const CodecSettings *settings) {
        _cleanup_free_ ZstdEncoder *encoder = malloc(sizeof(*encoder));

        if (!encoder)
                return NULL;
        *encoder = (ZstdEncoder){ .settings = settings, .context = ZSTD_createCCtx() };
        return encoder->context ? TAKE_PTR(encoder) : NULL;
}

static void destroy_encoder(void *state) {
        ZstdEncoder *encoder = state;

        ZSTD_freeCCtx(encoder->context);
        free(encoder);
}

int zstd_outcome(size_t result, size_t size) {
        switch (ZSTD_getErrorCode(result)) {
        case ZSTD_error_no_error:
                return result < size ? (int) result : 0;
        case ZSTD_error_dstSize_tooSmall:
                return 0;
        case ZSTD_error_memory_allocation:
                return -ENOMEM;
        default:
                return -EIO;
        }
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        ZstdEncoder *encoder = state;
        size_t result =
                ZSTD_compressCCtx(encoder->context, output, size, input, size, level_of(encoder->settings));

        return zstd_outcome(result, size);
}

const EncoderBackend zstd_encoder = {
        .functions = FUNCTION_NAMES("ZSTD_createCCtx",
                                    "ZSTD_CCtx_reset",
                                    "ZSTD_CCtx_setParameter",
                                    "ZSTD_compressCCtx",
                                    "ZSTD_compressSequences"),
        .is_slow = is_slow,
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
