/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* zstd by our own parser: parse.c chooses the sequences, and libzstd codes them and writes the frame. */

#include "encode/backend.h"
#include "encode/content-kind.h"
#include "encode/zstd/parse.h"

/* A high level makes the library careful with its entropy tables; its own search tables are not used. */
static const struct {
        ZSTD_cParameter name;
        int value;
} parameters[] = {
        { ZSTD_c_compressionLevel, 19 },
        { ZSTD_c_minMatch, MATCH_LENGTH_MIN },
        { ZSTD_c_hashLog, ZSTD_HASHLOG_MIN },
        { ZSTD_c_chainLog, ZSTD_CHAINLOG_MIN },
        { ZSTD_c_blockDelimiters, ZSTD_sf_explicitBlockDelimiters },
};

typedef struct OptimalZstd {
        const CodecSettings *settings;
        ZstdParser *parser;
        ZSTD_CCtx *context;
        uint8_t frame[]; /* with room for the worst case */
} OptimalZstd;

static uint64_t memory(const CodecSettings *settings) {
        return zstd_parser_memory(largest_input(settings)) + largest_input(settings) + MIB(3) / 2;
}

static void destroy(void *state) {
        OptimalZstd *encoder = state;

        zstd_parser_free(encoder->parser);
        ZSTD_freeCCtx(encoder->context);
        free(encoder);
}

static void *create(const CodecSettings *settings) {
        OptimalZstd *encoder = malloc(sizeof(*encoder) + ZSTD_compressBound(largest_input(settings)));

        if (!encoder)
                return NULL;

        encoder->settings = settings;
        encoder->parser = zstd_parser_new(largest_input(settings));
        encoder->context = ZSTD_createCCtx();
        if (!encoder->parser || !encoder->context) {
                destroy(encoder);
                return NULL;
        }
        return encoder;
}

/* Tuned. Text has few literals, so its searches are few, and each of them matters more. On machine code, a
 * margin of 4 bits in place of 2 saves a tenth of the time for 0.25% in size. Depth matters little on a
 * root, but pixels of a few colours were 12% larger at 8 than at 16. */
static ParseEffort preset_effort(const CodecSettings *settings, bool text, bool long_block) {
        if (settings->preset != PRESET_HIGH)
                return text ? (ParseEffort){ .depth = 24, .skip_margin = 2 * BIT }
                            : (ParseEffort){ .depth = 16, .skip_margin = 9 * BIT / 2 };

        if (!text)
                return (ParseEffort){ .depth = 64, .skip_margin = BIT };

        /* In a long block each search takes longer. */
        return (ParseEffort){ .depth = 64, .skip_margin = long_block ? BIT / 2 : -2 * BIT };
}

static ZstdEffort choose_effort(const CodecSettings *settings, const uint8_t *input, size_t size) {
        if (settings->preset == PRESET_SMALL)
                return (ZstdEffort){ EFFORT_THOROUGH, .segment_size = 1024, .finds_all = true };

        bool text = content_kind(input, size) == CONTENT_TEXT, long_block = size > ZSTD_SHORT_BLOCK_MAX;
        ParseEffort effort = preset_effort(settings, text, long_block);

        /* In a small alphabet, a literal is worth so little that any margin skips too much. */
        if (content_has_small_alphabet(input, size))
                effort.skip_margin = MIN(effort.skip_margin, 0);

        /* Text is where libzstd's highest levels come closest. */
        return (ZstdEffort){ effort, .segment_size = 2048,
                             .finds_all = settings->preset == PRESET_HIGH && text && !long_block };
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        OptimalZstd *encoder = state;
        const ZSTD_Sequence *sequences;

        /* This interface is not among the library's stable ones: a later release may refuse it. */
        (void) ZSTD_CCtx_reset(encoder->context, ZSTD_reset_session_only);
        for (size_t i = 0; i < ELEMENTSOF(parameters); i++)
                if (ZSTD_isError(ZSTD_CCtx_setParameter(encoder->context, parameters[i].name,
                                                        parameters[i].value)))
                        return -EOPNOTSUPP;

        size_t n = zstd_parse(encoder->parser, input, size, choose_effort(encoder->settings, input, size),
                              &sequences);
        size_t result = ZSTD_compressSequences(encoder->context, encoder->frame, ZSTD_compressBound(size),
                                               sequences, n, input, size);
        int r = zstd_outcome(result, size);
        if (r > 0)
                memcpy(output, encoder->frame, r);
        return r;
}

const EncoderBackend VARIANT(optimal_zstd_encoder) = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
