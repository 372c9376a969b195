/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Our own gzip encoder, for the blocks on which libdeflate loses to zlib's level 9.
 *
 * Problem. Both libraries walk the chain of a position's first bytes, zlib for 4096 candidates and
 * libdeflate's fast levels for 16 or 35. That is enough unless a few words make up much of the block, as in
 * markup, logs, tables and bitmaps. Then the long matches lie deep in crowded chains, and libdeflate's
 * blocks are up to 40% larger. Its higher levels take several times as long, and still lose on some.
 *
 * Method. A sample tells which blocks are so crowded (content-kind.h). For them, search.h picks chains that
 * are not. The parse is *lazy*: a match is put off for a literal if the next position has a better one.
 * "Better" is judged by *prices*, the bits that each symbol would cost given the counts so far. Tokens are
 * made a *batch* at a time. A batch joins the open section, unless its symbols are so unlike that section's
 * that they pay for codes of their own.
 *
 * Invariant: all arithmetic is on integers, and nothing is kept from one block to the next. */

#include <libdeflate.h>

#include "encode/backend.h"
#include "encode/content-kind.h"
#include "encode/gzip/effort.h"
#include "encode/gzip/search.h"
#include "encode/gzip/writer.h"

#define ZLIB_HEADER 0x78da /* deflate, a window of 32 KiB, the best compression */
#define ZLIB_HEADER_SIZE 2
#define ZLIB_TRAILER_SIZE 4

#define SECTION_TOKENS_MAX 65536

/* All tuned. Shares of common words are in percent. */
#define CROWDED_DIGITS 3 /* for text of few different characters, unless it is as random as digests */
#define CROWDED_TEXT 16
#define CROWDED_BINARY 30 /* higher, as we are slower than libdeflate where literals are many */
#define CROWDED_BINARY_COMPAT 22
#define VERY_CROWDED 90
#define EFFORT 10
#define EFFORT_COMPAT 20
#define EFFORT_VERY_CROWDED 32
#define BATCH_TOKENS 1024
#define SECTION_BITS 150 /* the cost of a section's header, */
#define SYMBOL_BITS 2    /* and more for each symbol that it has */
#define SURE_LENGTH 8    /* a longer match is taken without a look at prices */
#define SURE_DISTANCE 8  /* and so is one this near, or it could never become common and cheap */

typedef struct LazyEncoder {
        WindowFinder finder;
        uint32_t usual_effort;
        uint8_t *stream;                    /* has the slack that the caller's buffer lacks */
        uint16_t prices[N_DEFLATE_SYMBOLS]; /* with the extra bits */
        uint16_t length_prices[DEFLATE_LENGTH_MAX + 1];
        DeflateToken tokens[SECTION_TOKENS_MAX + BATCH_TOKENS];
} LazyEncoder;

static const struct {
        unsigned first, end;
} alphabets[] = { { 0, SYMBOL_FIRST_DISTANCE }, { SYMBOL_FIRST_DISTANCE, N_DEFLATE_SYMBOLS } };

/* In 256ths. Between powers of two, a parabola stands in for the curve. */
static int log2_of(uint32_t value) {
        uint32_t whole = top_bit(value), part = value << (31 - whole) >> 23 & 255;

        return 256 * whole + part + (part * (256 - part) * 89 >> 16);
}

static uint32_t total_of(const DeflateCounts *counts, size_t alphabet) {
        uint32_t total = 0;

        for (unsigned symbol = alphabets[alphabet].first; symbol < alphabets[alphabet].end; symbol++)
                total += counts->of[symbol];
        return total;
}

/* Each symbol is counted half a time more, so that one not yet seen has a price. No code is under a bit. */
static void set_prices(LazyEncoder *encoder, const DeflateCounts *counts) {
        for (size_t i = 0; i < ELEMENTSOF(alphabets); i++) {
                int all = log2_of(2 * total_of(counts, i) + N_DISTANCE_SYMBOLS);

                for (unsigned symbol = alphabets[i].first; symbol < alphabets[i].end; symbol++) {
                        int price = (all - log2_of(2 * counts->of[symbol] + 1)) * PRICE_OF_BIT / 256;

                        encoder->prices[symbol] =
                                MAX(price, PRICE_OF_BIT) + symbol_extra_bits(symbol) * PRICE_OF_BIT;
                }
        }
        for (unsigned length = DEFLATE_LENGTH_MIN; length <= DEFLATE_LENGTH_MAX; length++)
                encoder->length_prices[length] = encoder->prices[length_symbol(length)];
}

/* For the first batch: the block's first bytes as literals, and some short matches. */
static void guess_prices(LazyEncoder *encoder, const uint8_t *input, size_t size) {
        size_t n = MIN(size, BATCH_TOKENS);
        DeflateCounts counts = {};

        for (size_t i = 0; i < n; i++)
                counts.of[input[i]]++;
        for (size_t i = 0; i < 8; i++)
                counts.of[SYMBOL_FIRST_LENGTH + i] = n / (8 + 8 * i);
        set_prices(encoder, &counts);
}

static inline int match_price(const LazyEncoder *encoder, Match match) {
        return encoder->length_prices[match.length] + encoder->prices[distance_symbol(match.distance)];
}

static inline bool beats_literals(const LazyEncoder *encoder, const uint8_t *here, Match match) {
        if (match.length == 0)
                return false;
        if (match.length > SURE_LENGTH || match.distance <= SURE_DISTANCE)
                return true;

        int price = encoder->prices[here[0]] + encoder->prices[here[1]] + encoder->prices[here[2]];
        for (uint32_t i = DEFLATE_LENGTH_MIN; i < match.length; i++)
                price += encoder->prices[here[i]];
        return match_price(encoder, match) < price;
}

static inline bool is_worth_waiting(const LazyEncoder *encoder, uint8_t literal, Match match, Match next) {
        return next.length > 0 &&
               encoder->prices[literal] + match_price(encoder, next) <
                       match_price(encoder, match) + (int) (next.length + 1 - match.length) * PRICE_OF_BYTE;
}

static DeflateSection parse_batch(const LazyEncoder *encoder, uint32_t start, DeflateToken *tokens) {
        const WindowFinder *finder = &encoder->finder;
        const uint8_t *data = finder->data;
        DeflateSection batch = { .bytes = data + start, .tokens = tokens };
        uint32_t position = start, n = 0;
        Match match = {}; /* at `position`, if the step before has found it */

        while (position < finder->size && n < BATCH_TOKENS) {
                Match next = {};

                if (match.length == 0) {
                        match = window_finder_find(finder, position);
                        if (!beats_literals(encoder, data + position, match))
                                goto literal;
                }

                /* Within a long repeat the next match always reaches further, and waiting would not end. */
                if (match.length < DEFLATE_LENGTH_MAX)
                        next = window_finder_improve(finder, position + 1, MAX(match.length - 1, 3U), next);
                if (!is_worth_waiting(encoder, data[position], match, next)) {
                        batch.counts.of[length_symbol(match.length)]++;
                        batch.counts.of[distance_symbol(match.distance)]++;
                        tokens[n++] = (DeflateToken){ match.length, match.distance };
                        position += match.length;
                        match = (Match){};
                        continue;
                }
        literal:
                batch.counts.of[data[position]]++;
                tokens[n++] = (DeflateToken){ .length = data[position++] };
                match = next;
        }

        batch.size = position - start;
        batch.n_tokens = n;
        return batch;
}

/* Compares the batch's entropy with its cost under codes that it shares with the section. */
static bool pays_for_own_codes(const DeflateCounts *section, const DeflateCounts *batch) {
        int gain = 0;

        for (size_t i = 0; i < ELEMENTSOF(alphabets); i++) {
                uint32_t total = total_of(batch, i);
                if (total == 0)
                        continue;

                int dilution = log2_of(total_of(section, i) + total) - log2_of(total);
                for (unsigned symbol = alphabets[i].first; symbol < alphabets[i].end; symbol++) {
                        int n = batch->of[symbol];

                        if (n > 0)
                                gain += n * (dilution + log2_of(n) - log2_of(section->of[symbol] + n)) -
                                        256 * SYMBOL_BITS;
                }
        }
        return gain > 256 * SECTION_BITS;
}

static bool write_sections(LazyEncoder *encoder, DeflateWriter *writer) {
        DeflateSection section = { .bytes = encoder->finder.data, .tokens = encoder->tokens };

        for (uint32_t position = 0; position < encoder->finder.size;) {
                DeflateSection batch = parse_batch(encoder, position, encoder->tokens + section.n_tokens);

                if (section.n_tokens + batch.n_tokens > SECTION_TOKENS_MAX ||
                    (section.n_tokens > 0 && pays_for_own_codes(&section.counts, &batch.counts))) {
                        if (!deflate_write_section(writer, &section, false))
                                return false;
                        memmove(encoder->tokens, batch.tokens, batch.n_tokens * sizeof(DeflateToken));
                        section = (DeflateSection){ .bytes = batch.bytes, .tokens = encoder->tokens };
                }

                position += batch.size;
                section.size += batch.size;
                section.n_tokens += batch.n_tokens;
                for (unsigned symbol = 0; symbol < N_DEFLATE_SYMBOLS; symbol++)
                        section.counts.of[symbol] += batch.counts.of[symbol];
                set_prices(encoder, &section.counts);
        }
        return deflate_write_section(writer, &section, true);
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        LazyEncoder *encoder = state;

        if (size <= ZLIB_HEADER_SIZE + ZLIB_TRAILER_SIZE)
                return 0;

        DeflateWriter writer = { .next = encoder->stream + ZLIB_HEADER_SIZE,
                                 .end = encoder->stream + size - 1 - ZLIB_TRAILER_SIZE };
        window_finder_load(&encoder->finder, input, size,
                           content_common_words(input, size) >= VERY_CROWDED ? EFFORT_VERY_CROWDED
                                                                             : encoder->usual_effort);
        guess_prices(encoder, input, size);
        if (!write_sections(encoder, &writer))
                return 0;

        size_t length = writer.next + ZLIB_TRAILER_SIZE - encoder->stream;
        encoder->stream[0] = ZLIB_HEADER >> 8;
        encoder->stream[1] = ZLIB_HEADER & 0xff;
        poke_be32(writer.next, libdeflate_adler32(1, input, size));
        memcpy(output, encoder->stream, length);
        return length;
}

static bool takes_block(const CodecSettings *settings, const uint8_t *input, size_t size) {
        if (gzip_favours_size(settings, size))
                return false;

        unsigned share = content_common_words(input, size);
        if (content_kind(input, size) != CONTENT_TEXT)
                return share >= (uses_compat_levels(settings) ? CROWDED_BINARY_COMPAT : CROWDED_BINARY);
        return share >= (content_has_small_alphabet(input, size) ? CROWDED_DIGITS : CROWDED_TEXT);
}

static uint64_t memory(const CodecSettings *settings) {
        return sizeof(LazyEncoder) + window_finder_memory(largest_input(settings)) +
               largest_input(settings) + DEFLATE_WRITER_SLACK;
}

static void destroy_encoder(void *state) {
        LazyEncoder *encoder = state;

        window_finder_done(&encoder->finder);
        free(encoder->stream);
        free(encoder);
}

static void *create_encoder(const CodecSettings *settings) {
        LazyEncoder *encoder = calloc(1, sizeof(*encoder));

        if (!encoder)
                return NULL;

        encoder->usual_effort = uses_compat_levels(settings) ? EFFORT_COMPAT : EFFORT;
        encoder->stream = malloc(largest_input(settings) + DEFLATE_WRITER_SLACK);
        if (!encoder->stream || window_finder_init(&encoder->finder, largest_input(settings)) < 0) {
                destroy_encoder(encoder);
                return NULL;
        }
        return encoder;
}

const EncoderBackend VARIANT(lazy_gzip_encoder) = {
        .takes = takes_block,
        .memory = memory,
        .create = create_encoder,
        .destroy = destroy_encoder,
        .compress = compress_block,
};
