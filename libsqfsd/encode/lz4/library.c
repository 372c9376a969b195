/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Levels count as in the library's frame interface: below 0 they are faster, and from 3 up they are HC. */

#include <errno.h>
#include <lz4.h>
#include <lz4hc.h>
#include <string.h>

#include "encode/backend.h"
#include "encode/lz4/greedy.h"

/* On these hosts the library's fast mode gives other blocks, so greedy.c stands in for it. */
#define USE_GREEDY (sizeof(void *) < 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)

typedef struct Lz4Encoder {
        int data_level, metadata_level;
        max_align_t tables[]; /* set up anew for each block, by whichever encoder takes it */
} Lz4Encoder;

static bool is_high_compression(const CodecSettings *settings) {
        return lz4_level(settings) >= LZ4_LEVEL_HIGH;
}

/* With compat, data blocks are the same bytes as from mksquashfs. The tables differ, and HC keeps them from
 * making the image the larger one by chance. */
static int metadata_level(const CodecSettings *settings) {
        return uses_compat_levels(settings) ? LZ4_LEVEL_HIGH : lz4_level(settings);
}

static uint64_t memory(const CodecSettings *settings) {
        size_t library =
                metadata_level(settings) >= LZ4_LEVEL_HIGH ? LZ4_sizeofStateHC() : LZ4_sizeofState();

        return sizeof(Lz4Encoder) +
               MAX(library, USE_GREEDY ? sizeof(Lz4Greedy) + largest_input(settings) : 0);
}

static void *create_encoder(const CodecSettings *settings) {
        Lz4Encoder *encoder = malloc(memory(settings));

        if (!encoder)
                return NULL;

        encoder->data_level = lz4_level(settings);
        encoder->metadata_level = metadata_level(settings);
        return encoder;
}

/* As with our other encoders, the library expands each block before it is stored. */
static int
compress_greedily(Lz4Greedy *greedy, const uint8_t *input, size_t size, uint8_t *output, int level) {
        char *expanded = (char *) (greedy + 1);

        int length = lz4_greedy_compress(greedy, input, size, output, 1 - MIN(level, 0));
        if (length > 0 &&
            (LZ4_decompress_safe((const char *) output, expanded, length, size) != (int) size ||
             memcmp(expanded, input, size) != 0))
                return -EBADMSG;
        return length;
}

static int compress_block(void *state, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        Lz4Encoder *encoder = state;
        const char *from = (const char *) input;
        char *to = (char *) output;
        int level = kind == BLOCK_DATA ? encoder->data_level : encoder->metadata_level;

        if (level < LZ4_LEVEL_HIGH && USE_GREEDY)
                return compress_greedily((Lz4Greedy *) encoder->tables, input, size, output, level);
        if (level < LZ4_LEVEL_HIGH)
                return LZ4_compress_fast_extState(encoder->tables, from, to, size, size - 1,
                                                  1 - MIN(level, 0));

        /* The highest levels call malloc() for each block, and return 0 if that fails, as they do for a
         * block that does not shrink. Storing it raw would make the image depend on the memory at hand. */
        errno = 0;
        int length = LZ4_compress_HC_extStateHC(encoder->tables, from, to, size, size - 1, level);
        return length == 0 && errno == ENOMEM ? -ENOMEM : length;
}

const EncoderBackend lz4_encoder = {
        .functions = FUNCTION_NAMES("LZ4_compress_fast_extState", "LZ4_compress_HC_extStateHC"),
        .is_slow = is_high_compression,
        .memory = memory,
        .create = create_encoder,
        .destroy = free,
        .compress = compress_block,
};
