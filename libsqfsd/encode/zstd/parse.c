/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The cheapest way through a block, found position by position under prices that follow the recent past.
 * The block is taken in segments; after each, its best path is fixed and the prices are renewed. */

#include "encode/zstd/parse.h"
#include "base/cleanup.h"
#include "encode/zstd/split.h"

#define LENGTH_PRICED 256 /* a longer match is taken without asking */
#define RUN_PRICED 64
#define SEGMENT_MAX 4096
#define SEGMENT_FIRST 256 /* short, while the prices are guesses */
#define SEGMENT_USUAL 1024

/* The history counts in fractions, so that it can fade and give every symbol a chance. */
#define COUNT_WEIGHT 16
#define COUNT_FLOOR 8
#define LITERALS_REMEMBERED 4000
#define SEQUENCES_REMEMBERED 500

/* Of two paths that are nearly as short, the one with fewer matches is faster to expand. */
#define SEQUENCE_PENALTY (BIT / 2)

/* The end of a match, from which a run of literals starts, with the three distances that are cheap to
 * repeat. */
typedef struct Anchor {
        int32_t position;
        uint32_t recent[3];
} Anchor;

typedef struct Prices {
        int32_t symbols[_SYMBOLS_MAX]; /* extra bits included */
        int32_t runs[RUN_PRICED];
        Arrival lengths[LENGTH_PRICED + 1];
} Prices;

struct ZstdParser {
        MatchFinder finder;
        ZstdSplitter splitter;
        Effort effort;

        Histogram history;
        Prices prices;
        Anchor anchor; /* of the path that is fixed */
        ZSTD_Sequence *sequences;
        size_t n_sequences;

        /* By position within the segment. */
        Arrival arrivals[SEGMENT_MAX + LENGTH_PRICED + 2];
        Anchor origins[SEGMENT_MAX + 1]; /* of the matches that start there */
};

static size_t sequences_max(size_t capacity) {
        return capacity / MATCH_LENGTH_MIN +
               DIV_ROUND_UP(capacity, ZSTD_BLOCKSIZE_MAX) * (SPLIT_CHUNKS_MAX + 2);
}

uint64_t zstd_parser_memory(size_t capacity) {
        return sizeof(ZstdParser) + match_finder_memory(capacity, false) +
               sequences_max(capacity) * sizeof(ZSTD_Sequence);
}

ZstdParser *zstd_parser_free(ZstdParser *parser) {
        if (parser) {
                match_finder_done(&parser->finder);
                free(parser->sequences);
        }
        free(parser);
        return NULL;
}

ZstdParser *zstd_parser_new(size_t capacity) {
        ZstdParser *parser = calloc(1, sizeof(*parser));

        if (!parser)
                return NULL;

        parser->sequences = calloc(sequences_max(capacity), sizeof(ZSTD_Sequence));
        if (!parser->sequences || match_finder_init(&parser->finder, capacity, capacity, false) < 0)
                return zstd_parser_free(parser);
        return parser;
}

/* Prices one alphabet, then lets its counts fade once they exceed the memory that suits it. */
static void price_alphabet(ZstdParser *parser,
                           unsigned first,
                           unsigned end,
                           uint32_t memory,
                           int32_t cheapest,
                           int32_t dearest) {
        uint32_t *counts = parser->history.counts, total = 0;

        for (unsigned i = first; i < end; i++)
                total += counts[i] + COUNT_FLOOR;

        int32_t whole = log2_cost(total);
        for (unsigned i = first; i < end; i++) {
                int32_t price = whole - log2_cost(counts[i] + COUNT_FLOOR);
                parser->prices.symbols[i] = CLAMP(price, cheapest, dearest);
        }

        if (total > memory * COUNT_WEIGHT) {
                uint64_t scale = ((uint64_t) memory * COUNT_WEIGHT << 16) / total;
                for (unsigned i = first; i < end; i++)
                        counts[i] = counts[i] * scale >> 16;
        }
}

static void renew_prices(ZstdParser *parser) {
        Prices *prices = &parser->prices;

        price_alphabet(parser, SYMBOLS_LITERAL, SYMBOLS_RUN, LITERALS_REMEMBERED, BIT, 11 * BIT);
        price_alphabet(parser, SYMBOLS_RUN, SYMBOLS_LENGTH, SEQUENCES_REMEMBERED, 0, 10 * BIT);
        price_alphabet(parser, SYMBOLS_LENGTH, SYMBOLS_OFFSET, SEQUENCES_REMEMBERED, 0, 10 * BIT);
        price_alphabet(parser, SYMBOLS_OFFSET, _SYMBOLS_MAX, SEQUENCES_REMEMBERED, 0, 10 * BIT);

        for (unsigned code = 0; code < SYMBOLS_LENGTH - SYMBOLS_RUN; code++)
                prices->symbols[SYMBOLS_RUN + code] += run_extra_bits(code) * BIT;
        for (unsigned code = 0; code < SYMBOLS_OFFSET - SYMBOLS_LENGTH; code++)
                prices->symbols[SYMBOLS_LENGTH + code] += length_extra_bits(code) * BIT + SEQUENCE_PENALTY;
        for (unsigned code = 0; code < _SYMBOLS_MAX - SYMBOLS_OFFSET; code++)
                prices->symbols[SYMBOLS_OFFSET + code] += code * BIT;

        for (uint32_t run = 0; run < RUN_PRICED; run++)
                prices->runs[run] = prices->symbols[SYMBOLS_RUN + run_code(run)];
        for (uint32_t length = MATCH_LENGTH_MIN; length <= LENGTH_PRICED; length++)
                prices->lengths[length] =
                        ARRIVAL(prices->symbols[SYMBOLS_LENGTH + length_code(length)], length, 0);
}

/* A first guess: the block's opening bytes as literals, short runs and lengths, and repeated distances. */
static void reset_history(ZstdParser *parser, size_t size) {
        uint32_t *counts = parser->history.counts;

        parser->history = (Histogram){};
        histogram_add_literals(&parser->history, parser->finder.data, MIN(size, 2048U), 2);
        for (unsigned i = SYMBOLS_LITERAL; i < SYMBOLS_RUN; i++)
                counts[i] = MIN(counts[i], 200U) + 4;
        for (unsigned i = SYMBOLS_RUN; i < SYMBOLS_LENGTH; i++)
                counts[i] = 24 * COUNT_WEIGHT / (i - SYMBOLS_RUN + 1);
        for (unsigned i = SYMBOLS_LENGTH; i < SYMBOLS_OFFSET; i++)
                counts[i] = 24 * COUNT_WEIGHT / (i - SYMBOLS_LENGTH + 3);
        for (unsigned i = SYMBOLS_OFFSET; i < _SYMBOLS_MAX; i++)
                counts[i] = 24 * COUNT_WEIGHT / (i < SYMBOLS_OFFSET + 2 ? 2 : 6);
}

static inline int32_t run_price(const Prices *prices, uint32_t run) {
        return run < RUN_PRICED ? prices->runs[run] : prices->symbols[SYMBOLS_RUN + run_code(run)];
}

/* The three distances that have short codes. Straight after a match, repeating its distance makes no sense,
 * so the codes shift. */
static inline void list_repeats(const Anchor *anchor, bool after_match, uint32_t ret[3]) {
        ret[0] = after_match ? anchor->recent[1] : anchor->recent[0];
        ret[1] = after_match ? anchor->recent[2] : anchor->recent[1];
        ret[2] = after_match ? anchor->recent[0] - 1 : anchor->recent[2];
}

static inline unsigned offset_code(const Anchor *anchor, bool after_match, uint32_t distance) {
        uint32_t repeats[3];

        list_repeats(anchor, after_match, repeats);
        if (distance == repeats[0])
                return 0;
        return distance == repeats[1] || distance == repeats[2] ? 1 : high_bit(distance + 3);
}

static inline Anchor anchor_after(const Anchor *origin, int32_t start, Match match) {
        const uint32_t *recent = origin->recent;
        bool same = match.distance == recent[0] && start > origin->position;

        return (Anchor){
                start + match.length,
                { match.distance, same ? recent[1] : recent[0],
                  same || match.distance == recent[1] ? recent[2] : recent[1] },
        };
}

/* Adds a match to the fixed path. */
static void emit(ZstdParser *parser, int32_t start, Match match) {
        Anchor *anchor = &parser->anchor;
        ZSTD_Sequence *sequence = &parser->sequences[parser->n_sequences++];

        *sequence = (ZSTD_Sequence){
                .offset = match.distance,
                .litLength = start - anchor->position,
                .matchLength = match.length,
                .rep = offset_code(anchor, start == anchor->position, match.distance),
        };
        histogram_add_sequence(&parser->history, sequence, COUNT_WEIGHT);
        *anchor = anchor_after(anchor, start, match);
}

/* Fixes the path through the segment at `base` whose last match ends at `last`, and whose literals go on to
 * `end`. */
static void emit_path(ZstdParser *parser, int32_t base, int32_t last, int32_t end) {
        uint16_t ends[SEGMENT_MAX / MATCH_LENGTH_MIN + 1];
        int32_t counted = base;
        size_t n = 0;

        for (int32_t at = last - base; at > 0;) {
                ends[n++] = at;
                at = parser->origins[at - arrival_match(parser->arrivals[at]).length].position - base;
        }

        while (n-- > 0) {
                Match match = arrival_match(parser->arrivals[ends[n]]);
                int32_t start = base + ends[n] - match.length;

                histogram_add_literals(&parser->history, parser->finder.data + counted, start - counted,
                                       COUNT_WEIGHT);
                emit(parser, start, match);
                counted = parser->anchor.position;
        }
        histogram_add_literals(&parser->history, parser->finder.data + counted, end - counted, COUNT_WEIGHT);
}

static inline void
offer(const Prices *prices, Arrival *arrivals, int32_t cost, unsigned code, uint32_t shortest, Match match) {
        Arrival base = ARRIVAL(cost + prices->symbols[SYMBOLS_OFFSET + code], 0, match.distance);

        arrivals_offer(arrivals, prices->lengths, base, shortest, MIN(match.length, LENGTH_PRICED));
}

/* Offers every match that starts at a position to the places it reaches, and returns the longest. */
static inline Match offer_matches(const ZstdParser *parser,
                                  Arrival *arrivals,
                                  const Anchor *origin,
                                  int32_t position,
                                  int32_t cost,
                                  uint32_t limit) {
        const Prices *prices = &parser->prices;
        const uint8_t *here = parser->finder.data + position;
        Match longest = { MATCH_LENGTH_MIN - 1 }, matches[MATCHES_MAX];
        uint32_t repeats[3];

        list_repeats(origin, origin->position == position, repeats);
        for (unsigned i = 0; i < 3; i++) {
                if (repeats[i] - 1 >= (uint32_t) position ||
                    (peek_le32(here) ^ peek_le32(here - repeats[i])) << 8 != 0)
                        continue;

                Match match = { common_length(here, here - repeats[i], limit), repeats[i] };
                if (match.length > longest.length) {
                        offer(prices, arrivals, cost, i > 0, longest.length + 1, match);
                        longest = match;
                }
        }

        size_t n = match_finder_search(&parser->finder, position, longest.length, limit,
                                       parser->effort.depth, matches);
        for (size_t i = 0; i < n; i++) {
                offer(prices, arrivals, cost, high_bit(matches[i].distance + 3), longest.length + 1,
                      matches[i]);
                longest = matches[i];
        }
        return longest;
}

static inline Anchor anchor_of_arrival(const ZstdParser *parser, int32_t base, int32_t at) {
        Match match = arrival_match(parser->arrivals[at]);

        return anchor_after(&parser->origins[at - match.length], base + at - match.length, match);
}

/* Parses from `base` until no match spans the position, after at least `wanted` bytes. Returns where it
 * stopped. */
static int32_t parse_segment(ZstdParser *parser, int32_t base, int32_t wanted, int32_t end) {
        const Prices *prices = &parser->prices;
        const uint8_t *data = parser->finder.data + base;
        Arrival *arrivals = parser->arrivals;
        int32_t last = MIN(end - base, SEGMENT_MAX), reach = 0, at;

        /* The best way to be here after a literal. Its cost leaves out the price of the run. */
        int32_t run_start = parser->anchor.position - base, run_cost = 0;
        Match longest = {};

        for (at = 0;; at++) {
                int32_t match_cost = arrival_cost(arrivals[at]);
                int32_t by_match = match_cost + prices->runs[0],
                        by_run = run_cost + run_price(prices, at - run_start);
                int32_t cost = MIN(by_match, by_run), from = by_match <= by_run ? at : run_start;
                int32_t next = arrival_cost(arrivals[at + 1]) + prices->runs[0];
                bool stop = at == last || (at >= wanted && at >= reach);

                if (stop || next > cost + parser->effort.skip_margin) {
                        parser->origins[at] =
                                from > 0 ? anchor_of_arrival(parser, base, from) : parser->anchor;
                        if (stop)
                                break;

                        longest = offer_matches(parser, arrivals + at, &parser->origins[at], base + at, cost,
                                                end - base - at);
                        if (longest.length > LENGTH_PRICED)
                                break;
                        if (longest.length >= MATCH_LENGTH_MIN)
                                reach = MAX(reach, at + (int32_t) longest.length);
                }

                bool restart =
                        match_cost + prices->runs[1] <= run_cost + run_price(prices, at + 1 - run_start);
                run_start = restart ? at : run_start;
                run_cost = (restart ? match_cost : run_cost) + prices->symbols[SYMBOLS_LITERAL + data[at]];
        }

        emit_path(parser, base, parser->origins[at].position, base + at);
        arrivals_clear(arrivals, at + LENGTH_PRICED + 1);

        if (longest.length <= LENGTH_PRICED)
                return base + at;
        emit(parser, base + at, longest);
        return parser->anchor.position;
}

static void parse_range(ZstdParser *parser, int32_t start, int32_t end) {
        int32_t renewed = start;

        renew_prices(parser);
        for (int32_t position = start; position < end;) {
                int32_t wanted = CLAMP(position / 4, SEGMENT_FIRST, SEGMENT_USUAL);

                position = parse_segment(parser, position, wanted, end);
                if (position - renewed >= wanted) {
                        renew_prices(parser);
                        renewed = position;
                }
        }
}

size_t
zstd_parse(ZstdParser *parser, const uint8_t *block, size_t size, Effort effort, const ZSTD_Sequence **ret) {
        parser->effort = effort;
        match_finder_load(&parser->finder, block, size);
        reset_history(parser, size);
        arrivals_clear(parser->arrivals, ELEMENTSOF(parser->arrivals));
        parser->anchor = (Anchor){ .recent = { 1, 4, 8 } };
        parser->n_sequences = 0;

        /* The format lets no match cross these borders. */
        for (size_t start = 0; start < size; start += ZSTD_BLOCKSIZE_MAX) {
                size_t end = MIN(start + ZSTD_BLOCKSIZE_MAX, size), first = parser->n_sequences;

                parse_range(parser, start, end);
                parser->sequences[parser->n_sequences++] =
                        (ZSTD_Sequence){ .litLength = end - parser->anchor.position };
                parser->anchor.position = end;
                parser->n_sequences =
                        first + zstd_split(&parser->splitter, block + start, end - start,
                                           parser->sequences + first, parser->n_sequences - first);
        }

        *ret = parser->sequences;
        return parser->n_sequences;
}
