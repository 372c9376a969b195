/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/lzma-shared.h"
#include "format/format.h"

typedef struct LzmaEncoder {
        const CodecSettings *settings;

        /* By block kind, because liblzma allocates anew when the dictionary's size changes. */
        lzma_stream streams[2];
} LzmaEncoder;

lzma_options_lzma liblzma_options(const CodecSettings *settings, BlockKind kind) {
        lzma_options_lzma options = {};
        bool extreme = settings->extreme || (settings->preset == PRESET_SMALL && !has_level(settings));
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

uint64_t liblzma_encoder_memory(const CodecSettings *settings) {
        uint64_t total = largest_input(settings);

        for (BlockKind kind = BLOCK_DATA; kind <= BLOCK_METADATA; kind++) {
                lzma_options_lzma options = liblzma_options(settings, kind);
                total += lzma_raw_encoder_memusage(
                        (lzma_filter[]){ { LZMA_FILTER_LZMA2, &options }, { LZMA_VLI_UNKNOWN } });
        }
        return total;
}

void *liblzma_encoder_create(const CodecSettings *settings) {
        LzmaEncoder *encoder = calloc(1, sizeof(*encoder));

        if (encoder)
                encoder->settings = settings;
        return encoder;
}

void liblzma_encoder_destroy(void *state) {
        LzmaEncoder *encoder = state;

        for (size_t i = 0; i < ELEMENTSOF(encoder->streams); i++)
                lzma_end(&encoder->streams[i]);
        free(encoder);
}

int liblzma_encoder_compress(
        void *state, LzmaStart start, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        LzmaEncoder *encoder = state;
        lzma_stream *stream = &encoder->streams[kind];
        lzma_options_lzma options = liblzma_options(encoder->settings, kind);
        Bcj filter = kind == BLOCK_DATA ? bcj_choose(encoder->settings->bcj, input, size) : BCJ_NONE;

        lzma_ret r = start(stream, &options, filter);
        if (r == LZMA_OK)
                r = liblzma_run(stream, input, size, output, size - 1);

        if (r == LZMA_STREAM_END)
                return stream->total_out;
        if (r == LZMA_BUF_ERROR)
                return 0;
        return r == LZMA_MEM_ERROR ? -ENOMEM : -EIO;
}

void *liblzma_decoder_create(void) {
        return calloc(1, sizeof(lzma_stream));
}

void liblzma_decoder_destroy(void *state) {
        lzma_end(state);
        free(state);
}

lzma_ret
liblzma_run(lzma_stream *stream, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        lzma_ret r;

        stream->next_in = input;
        stream->avail_in = size;
        stream->next_out = output;
        stream->avail_out = capacity;

        /* A stream that is stuck answers LZMA_BUF_ERROR. */
        do
                r = lzma_code(stream, LZMA_FINISH);
        while (r == LZMA_OK);
        return r;
}
