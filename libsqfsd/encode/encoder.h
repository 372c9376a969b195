/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Compresses blocks. What a block becomes depends on its bytes and the settings alone, never on what the
 * encoder saw before. An encoder serves one thread at a time. */

#include "codec/codec.h"

typedef enum BlockKind {
        BLOCK_DATA, /* fragment blocks too */
        BLOCK_METADATA,
} BlockKind;

typedef struct Encoder Encoder;

int encoder_new(const CodecSettings *settings, Encoder **ret, Error *error);
Encoder *encoder_free(Encoder *encoder);
DEFINE_CLEANUP(Encoder *, encoder_free);

/* An upper estimate of what one encoder allocates. */
uint64_t encoder_memory(const CodecSettings *settings);

/* `output` has room for `size` bytes. Returns the compressed size, which is below `size`; 0 if the block
 * is to be stored raw; or a negative errno value. */
int encoder_compress(Encoder *encoder, BlockKind kind, const void *input, size_t size, void *output);

/* A block that our own parser gets wrong is compressed by the library instead. The image is right either
 * way, so only these counts show it. */
typedef struct ParserCounts {
        uint64_t n_blocks;    /* given to our parser */
        uint64_t n_fallbacks; /* those of them that it failed on */
} ParserCounts;

ParserCounts encoder_parser_counts(const Encoder *encoder);

#define ENCODER_FINGERPRINT_MAX 256

/* A text that differs whenever a block could come out differently: it holds the settings, and a hash of the
 * code that runs, ours and the library's. Returns 0 or -ENOMEM. */
int encoder_fingerprint(const CodecSettings *settings, char ret[ENCODER_FINGERPRINT_MAX]);

/* Whether hashing a block with SHA-256 and reading it from a cache is clearly faster than compressing it. */
bool encoder_is_slow(const CodecSettings *settings);
