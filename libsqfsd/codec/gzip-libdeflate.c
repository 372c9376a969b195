/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* gzip through libdeflate, which is many times faster than zlib on whole blocks. */

#include <libdeflate.h>

#include "codec/backend.h"

static int level_of(const CodecSettings *settings) {
        return choose_level(settings, 1, 6, 12);
}

/* The library has no call for this. */
static const char *library_version(void) {
        return LIBDEFLATE_VERSION_STRING;
}

static uint64_t memory(const CodecSettings *settings) {
        return level_of(settings) >= 10 ? MIB(9) : KIB(700);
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
        .level_min = 1,
        .level_max = 12,
        .library = "libdeflate",
        .library_version = library_version,
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};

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
