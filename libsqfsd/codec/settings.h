/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What follows from a CodecSettings. The checks, the options block and the encoders must agree on it. */

#include "codec/codec.h"
#include "format/format.h"

#define GZIP_WINDOW_BITS_MIN 8 /* which zlib takes as 9 */
#define GZIP_WINDOW_BITS_MAX 15
#define ZLIB_LEVEL_MAX 9
#define LIBDEFLATE_LEVEL_MAX 12
#define LZO_LEVEL_MAX 9
#define LZ4_LEVEL_MIN (-65536)
#define LZ4_LEVEL_HIGH 3 /* and above: LZ4 HC */
#define LZ4_LEVEL_MAX 12
#define ZSTD_LEVEL_MIN (-(1 << 17))
#define ZSTD_LEVEL_MAX 22

/* libzstd chooses a level's parameters by the size of the input. Above this size it searches less. */
#define ZSTD_SHORT_BLOCK_MAX KIB(256)

static inline bool has_level(const CodecSettings *settings) {
        return settings->level != CODEC_UNSET;
}

static inline bool demands_library(const CodecSettings *settings) {
        return settings->lzo_algorithm != LZO_BY_LEVEL ||
               ((has_level(settings) || settings->extreme) && !settings->inexact_level);
}

static inline bool aims_at_highest_level(const CodecSettings *settings) {
        return (settings->preset == PRESET_HIGH || settings->preset == PRESET_SMALL) && !has_level(settings);
}

/* The level if there is one, else the one given here for the preset. */
static inline int choose_level(const CodecSettings *settings, int fast, int usual, int highest) {
        if (has_level(settings))
                return settings->level;
        if (aims_at_highest_level(settings))
                return highest;
        return settings->preset == PRESET_FAST ? fast : usual;
}

/* A level overrides every preset. */
static inline bool uses_compat_levels(const CodecSettings *settings) {
        return settings->preset == PRESET_COMPAT && !has_level(settings);
}

/* libdeflate knows one window size and one strategy, so zlib takes the others. */
static inline bool uses_zlib(const CodecSettings *settings) {
        return settings->id == CODEC_GZIP &&
               (!HAVE_LIBDEFLATE || settings->strategies != 0 ||
                (settings->window_bits ?: GZIP_WINDOW_BITS_MAX) != GZIP_WINDOW_BITS_MAX);
}

static inline int lz4_level(const CodecSettings *settings) {
        return choose_level(settings, -3, 0, LZ4_LEVEL_MAX);
}

/* The most that one call may be given: metadata blocks outgrow the smallest data blocks. */
static inline size_t largest_input(const CodecSettings *settings) {
        return MAX(settings->block_size, (uint32_t) METADATA_SIZE);
}

/* Linux takes 2^n and 3 * 2^n, which are also the sizes that an xz stream can declare. */
static inline bool dictionary_size_is_valid(uint32_t size) {
        return size >= 4096 && (size >> __builtin_ctz(size)) <= 3;
}

/* -EOPNOTSUPP for a codec that is unknown or not built in. */
int codec_check_built_in(CodecId id, Error *error);
