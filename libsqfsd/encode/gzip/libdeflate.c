/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* gzip through libdeflate, which is many times faster than zlib on whole blocks. */

#include <libdeflate.h>

#include "encode/backend.h"

#define LEVEL_OPTIMAL 10 /* from here on the library parses optimally, as slowly as zlib searches */

static int level_of(const CodecSettings *settings) {
        /* The level is then zlib's, and libdeflate's of the same number compresses some data less. */
        if (has_level(settings) && settings->inexact_level)
                return MIN(settings->level + 1, LIBDEFLATE_LEVEL_MAX);
        return choose_level(settings, 1, 6, LIBDEFLATE_LEVEL_MAX);
}

static uint64_t memory(const CodecSettings *settings) {
        return level_of(settings) >= LEVEL_OPTIMAL ? MIB(9) : KIB(700);
}

static void *create_encoder(const CodecSettings *settings) {
        return libdeflate_alloc_compressor(level_of(settings));
}

static void destroy_encoder(void *state) {
        libdeflate_free_compressor(state);
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        return libdeflate_zlib_compress(state, input, size, output, size - 1);
}

const EncoderBackend libdeflate_encoder = {
        .functions = FUNCTION_NAMES("libdeflate_alloc_compressor", "libdeflate_zlib_compress"),
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
