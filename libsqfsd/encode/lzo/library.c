/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Levels 1 to 9 are those of lzo1x_999; the fast preset is lzo1x_1. */

#include <lzo/lzo1x.h>
#include <string.h>

#include "encode/backend.h"

#define LEVEL_LZO1X_1 0

static_assert(LZO1X_1_15_MEM_COMPRESS <= LZO1X_999_MEM_COMPRESS, "the algorithms share their tables");

typedef struct LzoEncoder {
        LzoAlgorithm algorithm;
        int level;
        lzo_align_t tables[DIV_ROUND_UP(LZO1X_999_MEM_COMPRESS, sizeof(lzo_align_t))];
        uint8_t result[]; /* the library takes no limit for its output */
} LzoEncoder;

static int level_of(const CodecSettings *settings) {
        if (settings->lzo_algorithm != LZO_BY_LEVEL)
                return LEVEL_LZO1X_1;
        return choose_level(settings, LEVEL_LZO1X_1, LZO_LEVEL_IMPLIED, 9);
}

static bool is_slow(const CodecSettings *settings) {
        return level_of(settings) != LEVEL_LZO1X_1;
}

static uint64_t memory(const CodecSettings *settings) {
        size_t size = largest_input(settings);

        return sizeof(LzoEncoder) + size + size / 16 + 67;
}

static void *create_encoder(const CodecSettings *settings) {
        LzoEncoder *encoder = calloc(1, memory(settings));

        if (encoder) {
                encoder->algorithm = settings->lzo_algorithm ?: LZO_1X_1;
                encoder->level = level_of(settings);
        }
        return encoder;
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        static const lzo_compress_t fast[] = {
                [LZO_1X_1] = lzo1x_1_compress,
                [LZO_1X_1_11] = lzo1x_1_11_compress,
                [LZO_1X_1_12] = lzo1x_1_12_compress,
                [LZO_1X_1_15] = lzo1x_1_15_compress,
        };
        LzoEncoder *encoder = state;
        lzo_uint length;
        int r;

        if (encoder->level == LEVEL_LZO1X_1)
                r = fast[encoder->algorithm](input, size, encoder->result, &length, encoder->tables);
        else
                r = lzo1x_999_compress_level(input, size, encoder->result, &length, encoder->tables, NULL, 0,
                                             NULL, encoder->level);
        if (r != LZO_E_OK)
                return -EIO;
        if (length >= size)
                return 0;

        memcpy(output, encoder->result, length);
        return length;
}

const EncoderBackend lzo_encoder = {
        .functions = FUNCTION_NAMES("lzo1x_1_compress", "lzo1x_999_compress_level"),
        .is_slow = is_slow,
        .memory = memory,
        .create = create_encoder,
        .destroy = free,
        .compress = compress_block,
};
