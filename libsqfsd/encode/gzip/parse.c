/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The parser for most blocks.
 *
 * Problem. A lazy parser needs a deep search to be as good as zlib's level 9, and spends its time on
 * mispredicted branches: is there a match, is the next candidate longer, is the next position better?
 *
 * Method. Make up for the shallow search of nearest.h by choosing well, in short loops without branches.
 * Each stretch takes three passes:
 *  1. Each place gets an *offer*: of the matches that cover it, the one that reaches furthest. A match is
 *     offered at its start, and a running maximum hands it on.
 *  2. From the end backwards, each place chooses its literal or its offer, whichever starts the cheaper way
 *     to the end. An offer is taken whole, as what would follow a part of it could as well start later.
 *  3. The choices are followed from the start, and their symbols are counted.
 *
 * Invariants:
 *  - An offer ends between its own place and DEFLATE_LENGTH_MAX later. A short one has an impossible price.
 *  - A match may pass the end of its stretch. One that passes the end of the block is cut in pass 3. */

#include "encode/gzip/parse.h"
#include "encode/match-finder.h"

/* Both tuned. */
#define PRICE_PAST_END (3 * PRICE_OF_BIT)    /* what a match gains for each byte beyond the stretch */
#define LITERAL_SURCHARGE (PRICE_OF_BIT / 2) /* matches get cheaper as more are taken: 0.1% smaller */

#define PRICE_IMPOSSIBLE (1U << 30)
#define PRICED(price) ((PricedToken) (price) << 32)

/* A match's end above its number, so that the greater of two reaches further, or else was found later. */
#define OFFER(end, number) ((uint32_t) (end) << 16 | (number))

void deflate_parser_load(DeflateParser *parser, const uint8_t *block, size_t size, bool has_long_words) {
        nearest_finder_load(&parser->finder, block, has_long_words);
        parser->size = size;
        parser->searched_end = 0;
}

void deflate_parser_set_prices(DeflateParser *parser, const DeflatePrices *prices) {
        for (unsigned byte = 0; byte < 256; byte++)
                parser->literals[byte] =
                        PRICED(prices->by_symbol[byte] + LITERAL_SURCHARGE) + literal_token(byte);
        for (unsigned length = 0; length < DEFLATE_LENGTH_MIN; length++)
                parser->lengths[length] = PRICED(PRICE_IMPOSSIBLE);
        for (unsigned length = DEFLATE_LENGTH_MIN; length <= DEFLATE_LENGTH_MAX; length++)
                parser->lengths[length] = PRICED(prices->by_length[length]) + (length << TOKEN_LENGTH_SHIFT);

        /* Adding the distance to one of these gives the extra bits. */
        for (unsigned symbol = SYMBOL_FIRST_DISTANCE; symbol < N_DEFLATE_SYMBOLS; symbol++)
                parser->distances[symbol - SYMBOL_FIRST_DISTANCE] = PRICED(prices->by_symbol[symbol]) +
                                                                    (symbol << TOKEN_SYMBOL_SHIFT) -
                                                                    symbol_first_distance(symbol);
}

/* Goes on to the next multiple of 8. */
static void running_maximum(uint32_t *values, size_t n) {
#if VECTORS_AVX2
        __m256i before = _mm256_setzero_si256();

        for (size_t i = 0; i < n; i += 8) {
                __m256i most = _mm256_loadu_si256((const void *) (values + i));

                most = _mm256_max_epu32(most, _mm256_slli_epi64(most, 32));
                most = _mm256_max_epu32(most, _mm256_shuffle_epi32(most, _MM_SHUFFLE(1, 1, 1, 0)));
                most = _mm256_max_epu32(
                        most, _mm256_permutevar8x32_epi32(most, _mm256_setr_epi32(0, 0, 0, 0, 3, 3, 3, 3)));
                _mm256_storeu_si256((void *) (values + i), _mm256_max_epu32(most, before));
                before = _mm256_max_epu32(before, _mm256_permutevar8x32_epi32(most, _mm256_set1_epi32(7)));
        }
#elif VECTORS_NEON
        uint32x4_t zero = vdupq_n_u32(0), before = zero;

        for (size_t i = 0; i < ROUND_UP(n, 8); i += 4) {
                uint32x4_t most = vld1q_u32(values + i);

                most = vmaxq_u32(most, vextq_u32(zero, most, 3));
                most = vmaxq_u32(most, vextq_u32(zero, most, 2));
                vst1q_u32(values + i, vmaxq_u32(most, before));
                before = vmaxq_u32(before, vdupq_laneq_u32(most, 3));
        }
#else
        uint32_t most = 0;

        for (size_t i = 0; i < ROUND_UP(n, 8); i++)
                values[i] = most = MAX(most, values[i]);
#endif
}

static ptrdiff_t
extend_backwards(const NearestFinder *finder, const uint8_t *bytes, ptrdiff_t start, uint32_t distance) {
        const uint8_t *source = bytes + start - distance;

        for (unsigned n = 0;
             n < DEFLATE_LENGTH_MAX && start > 0 && source > finder->data && *--source == bytes[start - 1];
             n++)
                start--;
        return start;
}

/* Whether a match that was found inside a long one can be passed over. One far from the end always is, so
 * that no byte is compared many times. */
static inline bool
cannot_outreach(const NearestFinder *finder, const uint8_t *bytes, size_t number, size_t end) {
        size_t place = finder->places[number];
        const uint8_t *last_word = bytes + end - 3;

        return place < end &&
               (place + DEFLATE_LENGTH_MAX < end ||
                peek_le32(last_word) != peek_le32(last_word - nearest_finder_distance(finder, place)));
}

static void make_offers(DeflateParser *parser, const uint8_t *bytes, size_t size) {
        const NearestFinder *finder = &parser->finder;
        uint32_t *offers = parser->offers + PROBE_LENGTH;

        memset(parser->offers, 0, PROBE_LENGTH * sizeof(*offers));
        for (uint32_t group = 0; group < size; group += 8)
                for (uint32_t i = 0; i < 8; i++)
                        (offers + group)[i] = OFFER(group + i, 0);

        for (size_t i = 0, n = parser->n_matches; i < n; i++) {
                ptrdiff_t start = finder->matches[i].start, end = finder->matches[i].end,
                          place = finder->places[i];
                uint32_t distance = nearest_finder_distance(finder, place), number = i;

                parser->by_match[number] =
                        parser->distances[distance_symbol(distance) - SYMBOL_FIRST_DISTANCE] + distance;

                if (__builtin_expect(end - place == PROBE_LENGTH, false)) {
                        end = place + common_length_padded(bytes + place, bytes + place - distance,
                                                           size - place + DEFLATE_LENGTH_MAX - 1);
                        start = extend_backwards(finder, bytes, start, distance);
                        for (; end - start > (ptrdiff_t) DEFLATE_LENGTH_MAX; start++)
                                offers[start] = OFFER(start + DEFLATE_LENGTH_MAX, number);
                        while (i + 1 < n && cannot_outreach(finder, bytes, i + 1, end))
                                i++;
                }
                offers[start] = MAX(offers[start], OFFER(end, number));
        }
        running_maximum(parser->offers, PROBE_LENGTH + size);
}

static void choose_tokens(DeflateParser *parser, const uint8_t *bytes, size_t size, bool ends_block) {
        for (uint32_t i = 0; i < DEFLATE_LENGTH_MAX; i++)
                parser->remaining[size + i] =
                        ends_block ? 0 : PRICED((DEFLATE_LENGTH_MAX - i) * PRICE_PAST_END);

        PricedToken price = parser->remaining[size];
#pragma GCC unroll 4
        for (size_t place = size; place-- > 0;) {
                size_t offer = parser->offers[PROBE_LENGTH + place], end = offer >> 16;
                PricedToken match = parser->remaining[end] + parser->lengths[end - place] +
                                    parser->by_match[(uint16_t) offer];
                PricedToken literal = price + parser->literals[bytes[place]], choice = MIN(match, literal);

                parser->choices[place] = choice;
                parser->remaining[place] = price = choice & ~(PricedToken) UINT32_MAX;
        }
}

static void add_literals(DeflateSection *batch, DeflateToken *tokens, size_t n) {
        const uint8_t *bytes = batch->bytes + batch->size;

        tokens += batch->n_tokens;
        for (size_t i = 0; i < n; i++) {
                uint8_t byte = bytes[i];

                batch->counts.of[byte]++;
                tokens[i] = literal_token(byte);
        }
        batch->size += n;
        batch->n_tokens += n;
}

/* Takes the tokens that start among the next `size` bytes. */
static void
follow_choices(const DeflateToken *choices, size_t size, DeflateSection *batch, DeflateToken *tokens) {
        uint32_t n_by_length[DEFLATE_LENGTH_MAX + 1] = {};
        size_t place = 0, n = 0;

        while (place < size) {
                DeflateToken token = tokens[n++] = choices[place];

                place += token_length(token);
                n_by_length[token_length(token)]++;
                batch->counts.of[token_symbol(token)]++;
        }
        for (unsigned length = DEFLATE_LENGTH_MIN; length <= DEFLATE_LENGTH_MAX; length++)
                batch->counts.of[length_symbol(length)] += n_by_length[length];
        batch->size = place;
        batch->n_tokens = n;
}

/* The last token is a match. What is left of it may be too short for one. */
static void shorten_batch(DeflateSection *batch, DeflateToken *tokens, size_t excess) {
        DeflateToken *last = tokens + batch->n_tokens - 1;
        size_t length = token_length(*last), kept = length - excess;

        batch->counts.of[length_symbol(length)]--;
        if (kept >= DEFLATE_LENGTH_MIN) {
                batch->counts.of[length_symbol(kept)]++;
                batch->size -= excess;
                *last -= excess << TOKEN_LENGTH_SHIFT;
        } else {
                batch->counts.of[token_symbol(*last)]--;
                batch->size -= length;
                batch->n_tokens--;
                add_literals(batch, tokens, kept);
        }
}

DeflateSection deflate_parse(DeflateParser *parser, uint32_t start, DeflateToken *tokens) {
        uint32_t first = start % STRETCH_SIZE, base = start - first;
        uint32_t size = MIN(parser->size - base, STRETCH_SIZE);
        const uint8_t *bytes = parser->finder.data + base;
        DeflateSection batch = { .bytes = bytes + first, .tokens = tokens };

        if (base == parser->searched_end) {
                parser->n_matches = nearest_finder_search(&parser->finder, base, size);
                parser->searched_end += size;
        }
        if (parser->n_matches == 0) {
                add_literals(&batch, tokens, size - first);
                return batch;
        }

        make_offers(parser, bytes, size);
        choose_tokens(parser, bytes, size, base + size == parser->size);
        follow_choices(parser->choices + first, size - first, &batch, tokens);
        if (start + batch.size > parser->size)
                shorten_batch(&batch, tokens, start + batch.size - parser->size);
        return batch;
}
