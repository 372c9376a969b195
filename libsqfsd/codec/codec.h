/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The compressors, behind one table. What a block becomes depends on its bytes and the settings alone,
 * never on what the encoder saw before. An encoder or decoder serves one thread at a time. */

#include <limits.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The values are the superblock's, but for CODEC_NONE: such an image names gzip and stores all raw. */
typedef enum CodecId {
        CODEC_NONE,
        CODEC_GZIP,
        CODEC_LZMA,
        CODEC_LZO,
        CODEC_XZ,
        CODEC_LZ4,
        CODEC_ZSTD,
} CodecId;

typedef enum CodecPreset {
        PRESET_DEFAULT,
        PRESET_FAST,
        PRESET_SMALL,
} CodecPreset;

#define CODEC_UNSET INT_MIN
#define CODEC_OPTIONS_MAX 64

typedef struct CodecSettings {
        CodecId id;
        uint32_t block_size;
        CodecPreset preset;
        int level;    /* exactly the library's level; CODEC_UNSET leaves it to the preset */
        uint32_t bcj; /* filters to choose from, as the bits of xz's options block */

        /* xz and lzma, as vendors and front ends set them. */
        uint32_t dictionary_size; /* 0 for the block size */
        int lc, lp, pb;           /* or CODEC_UNSET */
        bool extreme;
} CodecSettings;

#define CODEC_SETTINGS(codec, size)             \
        ((CodecSettings){ .id = (codec),        \
                          .block_size = (size), \
                          .level = CODEC_UNSET, \
                          .lc = CODEC_UNSET,    \
                          .lp = CODEC_UNSET,    \
                          .pb = CODEC_UNSET })

/* NULL for an unknown id. */
const char *codec_name(CodecId id);
int codec_from_name(const char *name, CodecId *ret, Error *error);

/* Takes a list such as "arm,armthumb". */
int codec_parse_bcj(const char *names, uint32_t *ret, Error *error);

/* Refuses a codec that is not built in, a level out of range, and settings of another codec. */
int codec_check_settings(const CodecSettings *settings, Error *error);

/* The body of the options block that follows the superblock. Returns its size, 0 if none is needed. */
size_t codec_write_options(const CodecSettings *settings, uint8_t ret[CODEC_OPTIONS_MAX]);

typedef enum BlockKind {
        BLOCK_DATA, /* fragment blocks too */
        BLOCK_METADATA,
} BlockKind;

typedef struct Encoder Encoder;

int encoder_new(const CodecSettings *settings, Encoder **ret, Error *error);
Encoder *encoder_free(Encoder *encoder);
DEFINE_CLEANUP(Encoder *, encoder_free);

/* `output` has room for `size` bytes. Returns the compressed size, which is below `size`; 0 if the block
 * is to be stored raw; or a negative errno value. */
int encoder_compress(Encoder *encoder, BlockKind kind, const void *input, size_t size, void *output);

typedef struct Decoder Decoder;

int decoder_new(CodecId id, Decoder **ret, Error *error);
Decoder *decoder_free(Decoder *decoder);
DEFINE_CLEANUP(Decoder *, decoder_free);

/* The input is untrusted. Returns the expanded size, -EBADMSG if it is damaged or too large, or -ENOMEM. */
int decoder_expand(Decoder *decoder, const void *input, size_t size, void *output, size_t capacity);
