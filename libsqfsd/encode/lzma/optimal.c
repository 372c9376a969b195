/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* xz and legacy lzma by our own parser and range coder, since liblzma takes no parse from outside. For each
 * block, this file chooses a branch filter, the properties and the effort, runs parse.c, and adds the
 * headers. Its thresholds and lists are all tuned, in the sense of encode/path.h. */

#include "codec/lzma-stream.h"
#include "codec/xz-trailer.h"
#include "encode/content-kind.h"
#include "encode/lzma/bcj-choice.h"
#include "encode/lzma/library.h"
#include "encode/lzma/parse.h"
#include "encode/lzma/xz-header.h"

#define CANDIDATES_MAX 4
#define ALIGNMENT_SAMPLE_STEP 13

/* A short block cannot train many literal contexts, and a long one can train the most. */
#define SHORT_BLOCK_MAX KIB(16)
#define USUAL_BLOCK_MAX KIB(128)

/* A literal is nine decisions, of which even a certain one has a price. With two letters, matches win. */
#define NOISE_ENTROPY_MIN (3 * BIT / 2)

typedef struct OptimalLzma {
        const CodecSettings *settings;
        LzmaParser parser;
        lzma_stream filter_stream, unpack_stream;
        uint8_t frame[];
} OptimalLzma;

static size_t frame_capacity(const CodecSettings *settings) {
        size_t size = largest_input(settings);

        return size + size / 1024 + XZ_HEADERS_SIZE + XZ_TRAILER_MAX + LZMA_CODER_SLACK;
}

static uint64_t memory(const CodecSettings *settings) {
        return sizeof(OptimalLzma) + frame_capacity(settings) +
               match_finder_memory(largest_input(settings), true) + (settings->bcj != 0 ? MIB(3) / 2 : 0);
}

static void *create(const CodecSettings *settings) {
        _cleanup_free_ OptimalLzma *encoder = calloc(1, sizeof(*encoder) + frame_capacity(settings));

        if (!encoder || match_finder_init(&encoder->parser.finder, largest_input(settings), 0, true) < 0)
                return NULL;

        encoder->settings = settings;
        lzma_coder_init(&encoder->parser.coder);
        return TAKE_PTR(encoder);
}

static void destroy(void *state) {
        OptimalLzma *encoder = state;

        match_finder_done(&encoder->parser.finder);
        lzma_end(&encoder->filter_stream);
        lzma_end(&encoder->unpack_stream);
        free(encoder);
}

/* liblzma runs a filter only in front of its compressor. So the filtered bytes are got by compressing as
 * fast as it can, and then expanding without the filter. */
static int apply_filter(OptimalLzma *encoder, Bcj filter, const uint8_t *input, size_t size, uint8_t *ret) {
        lzma_options_lzma options = { .dict_size = LZMA_DICT_SIZE_MIN,
                                      .mode = LZMA_MODE_FAST,
                                      .nice_len = 8,
                                      .mf = LZMA_MF_HC4,
                                      .depth = 1 };
        lzma_filter chain[] = { { BCJ_FIRST_STREAM_ID + filter },
                                { LZMA_FILTER_LZMA2, &options },
                                { LZMA_VLI_UNKNOWN } };

        lzma_ret r = lzma_raw_encoder(&encoder->filter_stream, chain);
        if (r == LZMA_OK)
                r = liblzma_run(&encoder->filter_stream, input, size, encoder->frame,
                                frame_capacity(encoder->settings));
        if (r == LZMA_STREAM_END)
                r = lzma_raw_decoder(&encoder->unpack_stream, chain + 1);
        if (r == LZMA_OK)
                r = liblzma_run(&encoder->unpack_stream, encoder->frame, encoder->filter_stream.total_out,
                                ret, size);

        return r == LZMA_STREAM_END ? 0 : r == LZMA_MEM_ERROR ? -ENOMEM : -EIO;
}

/* Samples the nearest matches, and gives the percentage whose distance is a multiple of `width`, a power of
 * two. For four, that is 25 in text and most code, and 100 in a table of words. The step is odd, so that it
 * meets every alignment. */
static unsigned measure_alignment(const MatchFinder *finder, size_t size, unsigned width) {
        unsigned n = 0, n_aligned = 0;

        for (size_t i = 0; i < size; i += ALIGNMENT_SAMPLE_STEP) {
                int32_t earlier = finder->links3[i];

                if (earlier >= 0 && i - earlier > 1 &&
                    peek_le16(finder->data + i) == peek_le16(finder->data + earlier)) {
                        n++;
                        n_aligned += ((i - earlier) & (width - 1)) == 0;
                }
        }
        return n == 0 ? 0 : 100 * n_aligned / n;
}

/* Whether a table's rows take a multiple of 16 bytes. A counter's low byte also repeats at such distances,
 * but those are multiples of 256. */
static bool has_records(const MatchFinder *finder, size_t size) {
        unsigned alignment = measure_alignment(finder, size, 16);

        return alignment > 55 && measure_alignment(finder, size, 256) < alignment / 2;
}

/* The values of lc, lp and pb that suit the block, the likeliest first. Bits of the position help aligned
 * data, and bits of the byte before help text. */
static const LzmaProperties *list_properties(const MatchFinder *finder, size_t size) {
        static const LzmaProperties for_bytes[CANDIDATES_MAX] = {
                { 3, 0, 0 }, { 4, 0, 0 }, { 1, 0, 0 }, { 2, 0, 1 }
        };
        static const LzmaProperties for_mixtures[CANDIDATES_MAX] = {
                { 3, 0, 2 }, { 3, 0, 0 }, { 2, 1, 1 }, { 0, 2, 2 }
        };
        static const LzmaProperties for_words[CANDIDATES_MAX] = {
                { 0, 2, 2 }, { 3, 0, 2 }, { 1, 3, 3 }, { 1, 2, 2 }
        };
        static const LzmaProperties for_records[CANDIDATES_MAX] = {
                { 0, 4, 4 }, { 0, 2, 2 }, { 1, 3, 3 }, { 3, 0, 2 }
        };
        static const LzmaProperties for_half_words[CANDIDATES_MAX] = {
                { 2, 1, 1 }, { 3, 0, 2 }, { 0, 1, 1 }, { 0, 2, 2 }
        };
        static const LzmaProperties for_short_blocks[CANDIDATES_MAX] = {
                { 1, 0, 0 }, { 3, 0, 0 }, { 0, 0, 0 }, { 2, 1, 1 }
        };
        static const LzmaProperties for_long_blocks[CANDIDATES_MAX] = {
                { 4, 0, 0 }, { 3, 0, 0 }, { 1, 0, 0 }, { 3, 0, 2 }
        };
        unsigned alignment = measure_alignment(finder, size, 4);

        if (alignment > 70)
                return has_records(finder, size) ? for_records : for_words;
        /* Among even distances, at least every other one is a multiple of four. */
        if (alignment > 40 && measure_alignment(finder, size, 2) > 72)
                return for_half_words;
        if (size <= SHORT_BLOCK_MAX)
                return for_short_blocks;
        return alignment >= 40 ? for_mixtures : size > USUAL_BLOCK_MAX ? for_long_blocks : for_bytes;
}

/* Each of these settings buys size at about the same rate: 0.1% for 5% of the time. */
static LzmaEffort choose_effort(CodecPreset preset, const uint8_t *block, size_t size) {
        static const LzmaEffort usual = { .search = { .depth = 32, .skip_margin = BIT / 2 },
                                          .skip_step = BIT / 2,
                                          .nice_length = 128,
                                          .node_margin = 2 * BIT,
                                          .reach_margin = 10 * BIT };
        static const LzmaEffort high = { .search = { .depth = 256, .skip_margin = -BIT },
                                         .skip_step = BIT / 4,
                                         .nice_length = LZMA_LENGTH_MAX,
                                         .node_margin = 6 * BIT,
                                         .reach_margin = 8 * BIT };
        LzmaEffort effort = preset == PRESET_HIGH ? high : usual;

        if (preset == PRESET_SMALL)
                return (LzmaEffort){ .search = EFFORT_THOROUGH,
                                     .nice_length = 128,
                                     .node_margin = 6 * BIT,
                                     .reach_margin = -64 * BIT };

        /* liblzma gains more from a long block than we do. Its chains are longer too. */
        if (size > USUAL_BLOCK_MAX) {
                effort.search.depth += size / KIB(32);
                effort.search.skip_margin = MIN(effort.search.skip_margin, -BIT / 4);
        }

        /* Among few letters a literal takes a bit or two, so the usual margins would span several bytes. And
         * the chains are long. Binary digits came out 7% larger without this. */
        if (content_has_small_alphabet(block, size)) {
                effort.search =
                        (ParseEffort){ .depth = MAX(effort.search.depth, 96U), .skip_margin = -2 * BIT };
                effort.skip_step = BIT / 2;
                effort.reach_margin = 0;
        }
        return effort;
}

static size_t header_size(const CodecSettings *settings) {
        return settings->id == CODEC_XZ ? XZ_HEADERS_SIZE : LZMA_HEADER_SIZE;
}

/* Leaves a stream in the frame, after room for a header. Returns its size, or 0 if it is no gain. */
static size_t write_stream(OptimalLzma *encoder, LzmaProperties properties, LzmaEffort effort, size_t size) {
        LzmaParser *parser = &encoder->parser;

        lzma_coder_start(&parser->coder, properties, encoder->settings->id == CODEC_XZ, parser->finder.data,
                         encoder->frame + header_size(encoder->settings), size);
        if (encoder->settings->no_end_marker)
                parser->coder.end_marker = false;
        effort.search = effort_for_noise(effort.search, &parser->finder, size, NOISE_ENTROPY_MIN);
        lzma_parse(parser, size, effort);
        return lzma_coder_finish(&parser->coder);
}

/* Those of the settings, if they name any. Else the likeliest, or for the small preset the best in a trial
 * of each. */
static LzmaProperties
choose_properties(OptimalLzma *encoder, const lzma_options_lzma *options, size_t size) {
        const CodecSettings *settings = encoder->settings;
        size_t best = 0, best_size = SIZE_MAX;

        if (settings->lc != CODEC_UNSET || settings->lp != CODEC_UNSET || settings->pb != CODEC_UNSET)
                return (LzmaProperties){ options->lc, options->lp, options->pb };

        const LzmaProperties *candidates = list_properties(&encoder->parser.finder, size);
        for (size_t i = 0; i < CANDIDATES_MAX && settings->preset == PRESET_SMALL; i++) {
                LzmaEffort effort = choose_effort(PRESET_DEFAULT, encoder->parser.finder.data, size);
                size_t stream_size = write_stream(encoder, candidates[i], effort, size) ?: SIZE_MAX;

                if (stream_size < best_size) {
                        best = i;
                        best_size = stream_size;
                }
        }
        return candidates[best];
}

static int compress_block(void *state, BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        OptimalLzma *encoder = state;
        const CodecSettings *settings = encoder->settings;
        lzma_options_lzma options = liblzma_options(settings, kind);
        Bcj filter = kind == BLOCK_DATA ? bcj_choose(settings->bcj, input, size) : BCJ_NONE;

        if (filter != BCJ_NONE) {
                int r = apply_filter(encoder, filter, input, size, output);
                if (r < 0)
                        return r;
        }
        encoder->parser.finder.window = options.dict_size;
        match_finder_load(&encoder->parser.finder, filter != BCJ_NONE ? output : input, size);

        LzmaProperties properties = choose_properties(encoder, &options, size);
        LzmaEffort effort = choose_effort(settings->preset, encoder->parser.finder.data, size);
        size_t length = write_stream(encoder, properties, effort, size);
        if (length == 0)
                return 0;

        if (settings->id == CODEC_XZ) {
                uint8_t *trailer = encoder->frame + XZ_HEADERS_SIZE + length;

                xz_write_headers(options.dict_size, filter, encoder->frame);
                length += XZ_HEADERS_SIZE +
                          xz_write_trailer(XZ_BLOCK_HEADER_SIZE + length, input, size, trailer);
        } else {
                encoder->frame[0] = lzma_properties_to_byte(properties);
                poke_le32(encoder->frame + 1, options.dict_size);
                poke_le64(encoder->frame + LZMA_HEADER_LENGTH_OFFSET, size);
                length += LZMA_HEADER_SIZE;
        }
        if (length >= size)
                return 0;

        memcpy(output, encoder->frame, length);
        return length;
}

const EncoderBackend VARIANT(optimal_lzma_encoder) = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
