/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Our own gzip encoder: as small as zlib's level 9, and faster than libdeflate's levels that come near it.
 *
 * A parser makes tokens a *batch* at a time, by the prices that the open section's counts give (price.h). A
 * batch joins that section, unless its symbols are so unlike the section's that they pay for codes of their
 * own. The parser is the optimal one of parse.c, or for a block of very few different words that of lazy.c.
 *
 * Invariant: all arithmetic is on integers, and nothing is kept from one block to the next. */

#include <libdeflate.h>

#include "encode/backend.h"
#include "encode/content-kind.h"
#include "encode/gzip/lazy.h"
#include "encode/gzip/parse.h"

#define ZLIB_HEADER 0x78da /* deflate, a window of 32 KiB, the best compression */
#define ZLIB_HEADER_SIZE 2
#define ZLIB_TRAILER_SIZE 4

#define SECTION_TOKENS_MAX 65536

/* All tuned. */
#define SHORT_BLOCK_MAX KIB(32)
#define COMMON_IN_TEXT 16   /* percent of common words, from which text gets long words (nearest.h), */
#define COMMON_IN_BINARY 70 /* and other data, */
#define CROWDED 90          /* and from which the lazy parser takes a block */
#define REPRICE_GROWTH 2    /* prices are set anew when the section has grown by one part in so many */

typedef struct DeflateEncoder {
        uint8_t *padded; /* holds a copy of the block, with the room around it that the parsers need */
        uint8_t *stream; /* has the slack that the caller's buffer lacks */
        size_t block_size;
        bool is_lazy, has_long_words;
        WindowFinder finder;
        DeflateParser parser;
        DeflatePrices prices;
        DeflateToken tokens[SECTION_TOKENS_MAX + BATCH_TOKENS_MAX];
} DeflateEncoder;

static DeflateSection parse_batch(DeflateEncoder *encoder, uint32_t start, DeflateToken *tokens) {
        return encoder->is_lazy ? deflate_parse_lazily(&encoder->finder, &encoder->prices, start, tokens)
                                : deflate_parse(&encoder->parser, start, tokens);
}

static void set_prices(DeflateEncoder *encoder, const DeflateCounts *counts) {
        deflate_prices_set(&encoder->prices, counts);
        deflate_parser_set_prices(&encoder->parser, &encoder->prices);
}

static void join_batch(DeflateSection *section, const DeflateSection *batch) {
        section->size += batch->size;
        section->n_tokens += batch->n_tokens;
        for (unsigned symbol = 0; symbol < N_DEFLATE_SYMBOLS; symbol++)
                section->counts.of[symbol] += batch->counts.of[symbol];
}

static bool
write_sections(DeflateEncoder *encoder, const uint8_t *block, size_t size, DeflateWriter *writer) {
        DeflateSection section = { .bytes = block, .tokens = encoder->tokens };
        size_t n_priced = 0;

        for (uint32_t position = 0; position < size;) {
                if (section.n_tokens > n_priced + n_priced / REPRICE_GROWTH) {
                        set_prices(encoder, &section.counts);
                        n_priced = section.n_tokens;
                }

                DeflateSection batch = parse_batch(encoder, position, encoder->tokens + section.n_tokens);

                if (section.n_tokens + batch.n_tokens > SECTION_TOKENS_MAX ||
                    (section.n_tokens > 0 &&
                     deflate_pays_for_own_codes(&encoder->prices, &section.counts, &batch.counts))) {
                        if (!deflate_write_section(writer, &section, false))
                                return false;
                        memmove(encoder->tokens, batch.tokens, batch.n_tokens * sizeof(DeflateToken));
                        section = (DeflateSection){ .bytes = batch.bytes, .tokens = encoder->tokens };
                        n_priced = 0;
                }
                join_batch(&section, &batch);
                position += batch.size;
        }
        return deflate_write_section(writer, &section, true);
}

/* Returns the length of the zlib stream, or 0 with `output` untouched if it would not be under `limit`. */
static size_t
encode(DeflateEncoder *encoder, const uint8_t *block, size_t size, size_t limit, uint8_t *output) {
        DeflateWriter writer = { .next = encoder->stream + ZLIB_HEADER_SIZE,
                                 .end = encoder->stream + limit - 1 - ZLIB_TRAILER_SIZE };

        if (!write_sections(encoder, block, size, &writer))
                return 0;

        size_t length = writer.next + ZLIB_TRAILER_SIZE - encoder->stream;
        encoder->stream[0] = ZLIB_HEADER >> 8;
        encoder->stream[1] = ZLIB_HEADER & 0xff;
        poke_be32(writer.next, libdeflate_adler32(1, block, size));
        memcpy(output, encoder->stream, length);
        return length;
}

static void start_parser(DeflateEncoder *encoder, const uint8_t *block, size_t size, bool is_lazy) {
        encoder->is_lazy = is_lazy;
        if (is_lazy)
                window_finder_load(&encoder->finder, block, size);
        else
                deflate_parser_load(&encoder->parser, block, size, encoder->has_long_words);
        deflate_prices_guess(&encoder->prices, block, size);
        deflate_parser_set_prices(&encoder->parser, &encoder->prices);

        /* The first batch is much of a short block, so a trial of it is worth the time: 1.2% on inodes. */
        if (size <= SHORT_BLOCK_MAX) {
                DeflateSection trial = parse_batch(encoder, 0, encoder->tokens);

                set_prices(encoder, &trial.counts);
        }
}

/* The tables' blocks, and half-empty ones of markup, take little of a large image's time. In a small image
 * they are all there is, and one parser alone left it up to 1.5% larger than mksquashfs's. */
static bool gets_both_parsers(const DeflateEncoder *encoder, size_t size) {
        return size <= encoder->block_size / 2 && (size <= METADATA_SIZE || encoder->has_long_words);
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        DeflateEncoder *encoder = state;
        uint8_t *block = encoder->padded + WINDOW_LINK_REACH;

        if (size <= ZLIB_HEADER_SIZE + ZLIB_TRAILER_SIZE)
                return 0;

        memset(mempcpy(block, input, size), 0, NEAREST_PADDING);

        unsigned share = content_common_words(block, size);
        encoder->has_long_words =
                share >= (content_kind(block, size) == CONTENT_TEXT ? COMMON_IN_TEXT : COMMON_IN_BINARY);
        start_parser(encoder, block, size, share >= CROWDED);

        size_t length = encode(encoder, block, size, size, output);
        if (length == 0 || !gets_both_parsers(encoder, size))
                return length;

        start_parser(encoder, block, size, !encoder->is_lazy);
        return encode(encoder, block, size, length, output) ?: length;
}

static size_t padded_size(const CodecSettings *settings) {
        return WINDOW_LINK_REACH + largest_input(settings) + NEAREST_PADDING;
}

static uint64_t memory(const CodecSettings *settings) {
        return sizeof(DeflateEncoder) + window_finder_memory(largest_input(settings)) +
               padded_size(settings) + largest_input(settings) + DEFLATE_WRITER_SLACK;
}

static void destroy_encoder(void *state) {
        DeflateEncoder *encoder = state;

        window_finder_done(&encoder->finder);
        free(encoder->padded);
        free(encoder->stream);
        free(encoder);
}

static void *create_encoder(const CodecSettings *settings) {
        DeflateEncoder *encoder = calloc(1, sizeof(*encoder));

        if (!encoder)
                return NULL;

        encoder->block_size = settings->block_size;
        deflate_prices_init(&encoder->prices);
        nearest_finder_init(&encoder->parser.finder);
        encoder->padded = calloc(1, padded_size(settings));
        encoder->stream = malloc(largest_input(settings) + DEFLATE_WRITER_SLACK);
        if (!encoder->padded || !encoder->stream ||
            window_finder_init(&encoder->finder, largest_input(settings)) < 0) {
                destroy_encoder(encoder);
                return NULL;
        }
        return encoder;
}

const EncoderBackend VARIANT(optimal_gzip_encoder) = {
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
