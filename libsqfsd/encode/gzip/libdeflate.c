/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* gzip through libdeflate, which is many times faster than zlib on whole blocks. */

#include <libdeflate.h>

#include "encode/backend.h"
#include "encode/content-kind.h"
#include "encode/gzip/effort.h"

#define LEVEL_OPTIMAL 10 /* from here on the library parses optimally, as slowly as zlib searches */

typedef struct GzipEncoder {
        const CodecSettings *settings;
        struct libdeflate_compressor *by_level[LIBDEFLATE_LEVEL_MAX + 1]; /* each made on first use */
} GzipEncoder;

/* By default, the lowest level that is as small as zlib's level 9, which mksquashfs uses, on average for
 * that kind of data. The blocks on which it is far larger go to lazy.c. */
static int level_of(const CodecSettings *settings, ContentKind kind) {
        /* The level is then zlib's, and libdeflate's of the same number compresses some data less. */
        if (has_level(settings) && settings->inexact_level)
                return MIN(settings->level + 1, LIBDEFLATE_LEVEL_MAX);
        return choose_level(settings, 1, kind == CONTENT_TEXT ? 6 : 5, LIBDEFLATE_LEVEL_MAX);
}

static uint64_t memory(const CodecSettings *settings) {
        bool parses_optimally =
                uses_compat_levels(settings) || level_of(settings, CONTENT_TEXT) >= LEVEL_OPTIMAL;

        return (parses_optimally ? MIB(9) : 0) + 2 * KIB(700);
}

static void *create_encoder(const CodecSettings *settings) {
        GzipEncoder *encoder = calloc(1, sizeof(*encoder));

        if (encoder)
                encoder->settings = settings;
        return encoder;
}

static void destroy_encoder(void *state) {
        GzipEncoder *encoder = state;

        for (size_t i = 0; i < ELEMENTSOF(encoder->by_level); i++)
                libdeflate_free_compressor(encoder->by_level[i]);
        free(encoder);
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        GzipEncoder *encoder = state;
        int level = gzip_favours_size(encoder->settings, size)
                            ? LEVEL_OPTIMAL
                            : level_of(encoder->settings, content_kind(input, size));

        if (!encoder->by_level[level])
                encoder->by_level[level] = libdeflate_alloc_compressor(level);
        if (!encoder->by_level[level])
                return -ENOMEM;
        return libdeflate_zlib_compress(encoder->by_level[level], input, size, output, size - 1);
}

const EncoderBackend libdeflate_encoder = {
        .functions = FUNCTION_NAMES("libdeflate_alloc_compressor", "libdeflate_zlib_compress"),
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
