/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a block's first bytes tell of how xz or lzma made it. This needs no library. */

#include "codec/bcj.h"

#define LZMA_HEADER_SIZE 13
#define LZMA_HEADER_LENGTH_OFFSET 5

typedef struct LzmaModel {
        int lc, lp, pb;
} LzmaModel;

#define LZMA_MODEL_STANDARD ((LzmaModel){ .lc = 3, .lp = 0, .pb = 2 })

static inline bool lzma_model_equal(LzmaModel a, LzmaModel b) {
        return a.lc == b.lc && a.lp == b.lp && a.pb == b.pb;
}

static inline uint8_t lzma_model_to_byte(LzmaModel model) {
        return (model.pb * 5 + model.lp) * 9 + model.lc;
}

typedef struct StreamInfo {
        uint32_t dictionary_size;
        bool has_model; /* an xz stream may start with a stored chunk, which has none */
        LzmaModel model;
        Bcj filter;
        bool foreign_filter, foreign_check; /* valid xz, but not for Linux */
} StreamInfo;

/* Each returns false for what it cannot understand. */
bool lzma_model_from_byte(uint8_t byte, LzmaModel *ret);
bool lzma_inspect_stream(const uint8_t *bytes, size_t size, StreamInfo *ret);
bool xz_inspect_stream(const uint8_t *bytes, size_t size, StreamInfo *ret);
