/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a block's first bytes tell of how xz or lzma made it. This needs no library. */

#include "codec/bcj.h"
#include "codec/lzma-model.h"

/* A legacy lzma block starts with the properties (1 byte), the dictionary size (4) and the length (8). */
#define LZMA_HEADER_SIZE 13
#define LZMA_HEADER_LENGTH_OFFSET 5

typedef struct LzmaStreamInfo {
        uint32_t dictionary_size;
        bool has_properties; /* an xz stream may start with a stored chunk, which has none */
        LzmaProperties properties;
        Bcj filter;
        bool foreign_filter, foreign_check; /* valid xz, but not for Linux */
} LzmaStreamInfo;

/* Each returns false for what it cannot understand. */
bool lzma_inspect_stream(const uint8_t *bytes, size_t size, LzmaStreamInfo *ret);
bool xz_inspect_stream(const uint8_t *bytes, size_t size, LzmaStreamInfo *ret);
