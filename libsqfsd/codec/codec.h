/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What every program knows of the compressors: their names, their settings, the options block that records
 * those in an image, and how to expand a block. Compressing is in encode/, which only the engine links. */

#include <limits.h>
#include <sys/uio.h>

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
        _CODEC_MAX,
} CodecId;

/* The defaults of mksquashfs, which a reader assumes when an image has no options block. */
#define GZIP_LEVEL_IMPLIED 9
#define ZSTD_LEVEL_IMPLIED 15
#define LZO_LEVEL_IMPLIED 8

typedef enum CodecPreset {
        PRESET_DEFAULT,
        PRESET_FAST,
        PRESET_COMPAT, /* the default, but with high compression for lz4's metadata */
        PRESET_SMALL,
        PRESET_HIGH, /* aims at the size of the library's highest level */
} CodecPreset;

/* The fast ones, each 1 above its number in the options block. */
typedef enum LzoAlgorithm {
        LZO_BY_LEVEL, /* as the level and the preset say */
        LZO_1X_1,
        LZO_1X_1_11,
        LZO_1X_1_12,
        LZO_1X_1_15,
} LzoAlgorithm;

#define CODEC_UNSET INT_MIN
#define CODEC_OPTIONS_MAX 64
#define CODEC_TEXT_MAX 256 /* holds any description */

typedef enum FramingKind {
        FRAMING_NONE, /* the codec's usual blocks */
        FRAMING_ZLIB,
        FRAMING_LZMA,
} FramingKind;

#define FRAMING_HEADER_MAX 17 /* "7zip", and the 13 bytes of legacy LZMA */

/* What the blocks of a vendor's image hold, whatever its superblock says, and how they begin and end. */
typedef struct BlockFraming {
        FramingKind kind;

        /* The rest is for LZMA. */
        uint8_t header[FRAMING_HEADER_MAX], header_size;
        bool has_length; /* the header's last eight bytes are the block's expanded size */
        bool has_end_marker;
        uint8_t lc, lp, pb;
        uint32_t dictionary_size; /* 0 if the header does not say */
} BlockFraming;

typedef struct CodecSettings {
        CodecId id;
        uint32_t block_size;
        CodecPreset preset;
        int level;    /* exactly the library's level; CODEC_UNSET leaves it to the preset */
        uint32_t bcj; /* filters to choose from, as the bits of xz's options block */

        /* The preset's parser works in spite of `level` and `extreme`. They still go into the options block,
         * and still hold for the blocks that the library gets. */
        bool inexact_level;

        /* xz and lzma, as vendors and front ends set them. */
        uint32_t dictionary_size; /* 0 for the block size */
        int lc, lp, pb;           /* or CODEC_UNSET */
        bool extreme;

        unsigned window_bits; /* gzip; 0 for the usual 15 */
        unsigned
                strategies; /* gzip: zlib's to try on data, each as the bit of its number; 0 for the usual */
        LzoAlgorithm lzo_algorithm;
        bool no_end_marker; /* lzma */

        /* The options block is as mksquashfs 4.7 writes it, though older tools refuse that for zstd's
         * negative levels and xz's latest filters. It also names these filters, which liblzma lacks. */
        bool record_all;
        uint32_t missing_bcj;

        bool no_vectors; /* for tests: our encoders' scalar variant, whatever the processor has */

        /* Both or neither are set. With them, only the block size, the preset and the level count. */
        BlockFraming data_framing, metadata_framing;
} CodecSettings;

static inline bool codec_is_framed(const CodecSettings *settings) {
        return settings->data_framing.kind != FRAMING_NONE;
}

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
bool codec_is_built_in(CodecId id);

/* Takes a list such as "arm,armthumb". */
int codec_parse_bcj(const char *names, uint32_t *ret, Error *error);

/* Refuses a codec that is not built in, a level out of range, and settings of another codec. */
int codec_check_settings(const CodecSettings *settings, Error *error);

/* Sets the codec and its filters, which may be NULL, by their names, and then checks all the settings. */
int codec_complete_settings(CodecSettings *settings, const char *name, const char *filters, Error *error);

/* The body of the options block that follows the superblock. Returns its size, 0 if none is needed. */
size_t codec_write_options(const CodecSettings *settings, uint8_t ret[CODEC_OPTIONS_MAX]);

/* What an image's options block says. All that it leaves out is 0, or CODEC_UNSET in an int. */
typedef struct CodecOptions {
        CodecId id;
        int level;
        unsigned window_bits, strategies; /* gzip */
        const char *algorithm;            /* lzo; a literal */
        bool high_compression;            /* lz4 */
        uint32_t dictionary_size, bcj;    /* xz */

        /* OpenWrt's longer blocks for xz and lzma. */
        bool openwrt, dictionary_last, extreme;
        int lc, lp, pb;
        unsigned nice_length;
} CodecOptions;

#define CODEC_OPTIONS_NONE(codec)              \
        ((CodecOptions){ .id = (codec),        \
                         .level = CODEC_UNSET, \
                         .lc = CODEC_UNSET,    \
                         .lp = CODEC_UNSET,    \
                         .pb = CODEC_UNSET })

/* `size` is 0 if the image has no options block. Gives -EBADMSG for one that makes no sense, which need not
 * stop a reader: no decoder depends on it. Works for codecs that are not built in, too. */
int codec_parse_options(CodecId id, const void *body, size_t size, CodecOptions *ret, Error *error);

/* Writes the dictionary size and the filters into a valid options block of xz or lzma, in the layout that it
 * has. */
void codec_update_options(const CodecSettings *settings, uint8_t *body, size_t size);

/* Such as "dictionary 262144, bcj arm,armthumb"; empty if there is nothing to say. */
void codec_describe_options(const CodecOptions *options, char ret[CODEC_TEXT_MAX]);

/* As much of a compressed block as tells the settings that made it. */
#define CODEC_SAMPLE_SIZE 64

/* Why Linux would refuse a compressed block that decoder_expand() takes, as a literal; else NULL. */
const char *codec_kernel_objection(const CodecOptions *options, uint32_t block_size, struct iovec block);

/* Serves one thread at a time. */
typedef struct Decoder Decoder;

int decoder_new(CodecId id, Decoder **ret, Error *error);

/* For vendors' images, which may say gzip and hold LZMA. It works out each block's framing: a header of 13,
 * 5 or 4 bytes or none, with or without a "7zip" prefix, or zlib after all. A stream with neither a size nor
 * an end marker can come out with a few zeros too many, so pass the exact size as capacity where it is
 * known. */
int decoder_new_vendor_lzma(Decoder **ret, Error *error);

/* Which of those framings a block has. It is expanded into `scratch`, and fails as in decoder_expand(). */
int codec_identify_framing(
        const void *input, size_t size, void *scratch, size_t capacity, BlockFraming *ret);

Decoder *decoder_free(Decoder *decoder);
DEFINE_CLEANUP(Decoder *, decoder_free);

/* The input is untrusted. Returns the expanded size, -EBADMSG if it is damaged or too large, or -ENOMEM. */
int decoder_expand(Decoder *decoder, const void *input, size_t size, void *output, size_t capacity);

/* The same, but never through a decoder of ours, which might share a mistake with our encoders. */
int decoder_expand_by_library(
        Decoder *decoder, const void *input, size_t size, void *output, size_t capacity);
