/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What each format's folder gives to encoder.c. Outside this folder, only tests include it. */

#include "codec/settings.h"
#include "encode/encoder.h"

typedef struct EncoderBackend {
        /* For a library: the functions that shape its blocks, also when our own parser calls them.
         * encoder_fingerprint() hashes the code that these names resolve to, so it also notices a preloaded
         * replacement. */
        const char *const *functions;

        bool (*is_slow)(const CodecSettings *settings); /* for encoder_is_slow(); NULL means always */
        uint64_t (*memory)(const CodecSettings *settings);

        /* NULL for lack of memory. The settings outlive the state. */
        void *(*create)(const CodecSettings *settings);
        void (*destroy)(void *state);

        /* As encoder_compress(), for two bytes or more. */
        int (*compress)(void *state, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output);
} EncoderBackend;

#define FUNCTION_NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

extern const EncoderBackend libdeflate_encoder, zlib_encoder, liblzma_encoder, lzo_encoder, lz4_encoder,
        zstd_encoder;

/* Each of our own encoders has two variants; see variant.h. */
#define DECLARE_VARIANTS(name) extern const EncoderBackend name##_scalar, name##_vector

/* These serve every preset but fast; see path.h. They have no levels. */
DECLARE_VARIANTS(optimal_lzma_encoder);
DECLARE_VARIANTS(optimal_lzo_encoder);
DECLARE_VARIANTS(optimal_zstd_encoder);

/* Serves the high and small presets; see reach.h. */
DECLARE_VARIANTS(optimal_lz4_encoder);

/* Serves the default and compat presets, and stands in for zlib's levels from 4 up. */
DECLARE_VARIANTS(optimal_gzip_encoder);

/* For settings with a vendor's framing. It runs an encoder of the settings that framed_settings() gives. */
extern const EncoderBackend framed_encoder;
CodecSettings framed_settings(const CodecSettings *settings, BlockKind kind);

/* Turns the result of compressing `size` bytes with libzstd into that of encoder_compress(). */
int zstd_outcome(size_t result, size_t size);
