/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* xz and legacy lzma through liblzma. They wrap the same compressor in different headers. */

#include "encode/lzma/library.h"
#include "base/bytes.h"
#include "codec/lzma-stream.h"
#include "encode/lzma/bcj-choice.h"

typedef struct LiblzmaEncoder {
        const CodecSettings *settings;

        /* By block kind, because liblzma allocates anew when the dictionary's size changes. */
        lzma_stream streams[2];
} LiblzmaEncoder;

lzma_options_lzma liblzma_options(const CodecSettings *settings, BlockKind kind) {
        lzma_options_lzma options = {};
        bool extreme = settings->extreme || aims_at_highest_level(settings);
        uint32_t dictionary_size = settings->dictionary_size ?: settings->block_size;

        (void) lzma_lzma_preset(&options,
                                choose_level(settings, 1, 6, 9) | (extreme ? LZMA_PRESET_EXTREME : 0));
        options.dict_size = kind == BLOCK_METADATA
                                    ? MIN(settings->dictionary_size ?: METADATA_SIZE, METADATA_SIZE)
                                    : dictionary_size;

        if (settings->lp != CODEC_UNSET) {
                options.lp = settings->lp;
                options.lc = MIN(options.lc, LZMA_LCLP_MAX - options.lp);
        }
        if (settings->lc != CODEC_UNSET)
                options.lc = settings->lc;
        if (settings->pb != CODEC_UNSET)
                options.pb = settings->pb;
        return options;
}

static uint64_t memory(const CodecSettings *settings) {
        uint64_t total = largest_input(settings);

        for (BlockKind kind = BLOCK_DATA; kind <= BLOCK_METADATA; kind++) {
                lzma_options_lzma options = liblzma_options(settings, kind);
                total += lzma_raw_encoder_memusage(
                        (lzma_filter[]){ { LZMA_FILTER_LZMA2, &options }, { LZMA_VLI_UNKNOWN } });
        }
        return total;
}

static void *create(const CodecSettings *settings) {
        LiblzmaEncoder *encoder = calloc(1, sizeof(*encoder));

        if (encoder)
                encoder->settings = settings;
        return encoder;
}

static void destroy(void *state) {
        LiblzmaEncoder *encoder = state;

        for (size_t i = 0; i < ELEMENTSOF(encoder->streams); i++)
                lzma_end(&encoder->streams[i]);
        free(encoder);
}

static lzma_ret start_xz(lzma_stream *stream, lzma_options_lzma *options, Bcj filter) {
        lzma_filter chain[] = {
                { .id = BCJ_FIRST_STREAM_ID + filter },
                { .id = LZMA_FILTER_LZMA2, .options = options },
                { .id = LZMA_VLI_UNKNOWN },
        };

        return lzma_stream_encoder(stream, filter == BCJ_NONE ? chain + 1 : chain, LZMA_CHECK_CRC32);
}

/* A block that fills its room is no error, and is stored raw. */
static int failure_outcome(lzma_ret r) {
        return r == LZMA_BUF_ERROR ? 0 : r == LZMA_MEM_ERROR ? -ENOMEM : -EIO;
}

/* liblzma's writer of legacy lzma always adds an end marker. Its raw encoder need not. */
static int compress_without_marker(lzma_stream *stream,
                                   lzma_options_lzma *options,
                                   const uint8_t *input,
                                   size_t size,
                                   uint8_t *output) {
        if (size <= LZMA_HEADER_SIZE + 1)
                return 0;

        lzma_ret r = lzma_raw_encoder(
                stream, (lzma_filter[]){ { LZMA_FILTER_LZMA1EXT, options }, { LZMA_VLI_UNKNOWN } });
        if (r == LZMA_OK)
                r = liblzma_run(stream, input, size, output + LZMA_HEADER_SIZE, size - 1 - LZMA_HEADER_SIZE);
        if (r != LZMA_STREAM_END)
                return failure_outcome(r);

        output[0] = lzma_properties_to_byte((LzmaProperties){ options->lc, options->lp, options->pb });
        poke_le32(output + 1, options->dict_size);
        poke_le64(output + LZMA_HEADER_LENGTH_OFFSET, size);
        return LZMA_HEADER_SIZE + stream->total_out;
}

static int compress_block(void *state, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        LiblzmaEncoder *encoder = state;
        lzma_stream *stream = &encoder->streams[kind];
        lzma_options_lzma options = liblzma_options(encoder->settings, kind);
        Bcj filter = kind == BLOCK_DATA ? bcj_choose(encoder->settings->bcj, input, size) : BCJ_NONE;
        bool is_xz = encoder->settings->id == CODEC_XZ;

        if (encoder->settings->no_end_marker)
                return compress_without_marker(stream, &options, input, size, output);

        lzma_ret r = is_xz ? start_xz(stream, &options, filter) : lzma_alone_encoder(stream, &options);
        if (r == LZMA_OK)
                r = liblzma_run(stream, input, size, output, size - 1);

        if (r != LZMA_STREAM_END)
                return failure_outcome(r);

        /* liblzma writes "unknown" into a legacy header, but readers of SquashFS want the length. */
        if (!is_xz)
                poke_le64(output + LZMA_HEADER_LENGTH_OFFSET, size);
        return stream->total_out;
}

const EncoderBackend liblzma_encoder = {
        .functions = FUNCTION_NAMES("lzma_lzma_preset",
                                    "lzma_alone_encoder",
                                    "lzma_raw_encoder",
                                    "lzma_stream_encoder",
                                    "lzma_code"),
        .memory = memory,
        .create = create,
        .destroy = destroy,
        .compress = compress_block,
};
