/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What each compressor's file gives to decoder.c. Nothing outside this folder includes it. */

#include "codec/codec.h"

typedef struct DecoderBackend {
        /* Both are left out by a decoder that keeps no state. */
        void *(*create)(void);
        void (*destroy)(void *state);

        int (*expand)(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity);

        /* Optional, and tried first: a faster way for the usual blocks. Negative for any other. */
        int (*expand_quickly)(const uint8_t *input, size_t size, uint8_t *output, size_t capacity);
} DecoderBackend;

/* codec_identify_framing(), where LZMA is built in. */
int vendor_lzma_identify(
        const uint8_t *input, size_t size, uint8_t *scratch, size_t capacity, BlockFraming *ret);

extern const DecoderBackend libdeflate_decoder, zlib_decoder, legacy_lzma_decoder, lzo_decoder, xz_decoder,
        lz4_decoder, zstd_decoder, vendor_lzma_decoder;
