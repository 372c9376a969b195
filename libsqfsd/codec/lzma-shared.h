/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What xz and lzma share: they wrap the same compressor. */

#include <lzma.h>

#include "codec/backend.h"
#include "codec/bcj.h"

/* Starts the stream with one format's framing. */
typedef lzma_ret (*LzmaStart)(lzma_stream *stream, lzma_options_lzma *options, Bcj filter);

lzma_options_lzma liblzma_options(const CodecSettings *settings, BlockKind kind);

uint64_t liblzma_encoder_memory(const CodecSettings *settings);
void *liblzma_encoder_create(const CodecSettings *settings);
void liblzma_encoder_destroy(void *state);
int liblzma_encoder_compress(
        void *state, LzmaStart start, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output);

/* A decoder's state is a bare stream. */
void *liblzma_decoder_create(void);
void liblzma_decoder_destroy(void *state);

/* Gives a started stream all of its input at once. */
lzma_ret
liblzma_run(lzma_stream *stream, const uint8_t *input, size_t size, uint8_t *output, size_t capacity);

/* What a careless writer declares at level 9. Little of such a dictionary is touched. */
#define XZ_DICTIONARY_MAX MIB(64)

int xz_expand_quickly(const uint8_t *input, size_t size, uint8_t *output, size_t capacity);
