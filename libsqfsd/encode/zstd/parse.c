/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The optimal parser for zstd. encode/path.h explains the method and its terms, and symbols.h the format's.
 *
 * Problem. A symbol's price depends on how often the finished block uses it, which depends on the parse. Two
 * more things tie a match's price to the path before it. Its sequence also pays for the number of literals
 * before the match. And the last three distances, the *repeats*, have codes far cheaper than any other.
 *
 * A *run* here is a run of literals. A *block* is SquashFS's; it becomes one zstd frame, whose parts are
 * called *zstd blocks*.
 *
 * Method.
 *  1. Prices come from *statistics*: counts of the symbols chosen so far, in which old counts fade. They
 *     start from a guess. A symbol that has a share p of its alphabet's counts is priced at -log2(p) bits.
 *  2. The block is parsed in *segments* of about a thousand bytes, with prices that stand still meanwhile. A
 *     segment ends at a position that no match found so far crosses, so that ending there loses none.
 *  3. Within a segment, parse_segment() finds the cheapest path. For each position, `edges` has the cheapest
 *     path that ends there with a match. The cheapest that ends with a literal is needed only at the present
 *     position, and is kept in `run_start` and `run_cost`. Unless the position is skipped (ParseEffort), the
 *     repeats and then the match finder's matches are tried from the cheaper of the two paths. That path's
 *     repeats, and where its last match ended, are noted in `sequence_starts`, which gives the way back.
 *  4. At the segment's end, emit_path() follows the way back. Its sequences are now final: they join the
 *     result, and their symbols are counted. The prices are updated, and the next segment starts.
 *  5. After each 128 KiB, split.c decides where new entropy tables should start. libzstd does the rest.
 *
 * Invariants:
 *  - `open` is the sequence after the last final one. Literals at a segment's end belong to it, and so
 *    run on into the next segment.
 *  - `base`, `position` and SequenceStart count from the start of the block. Costs, `at`, and the
 *    indexes of `edges` and `sequence_starts` count from the start of the segment.
 *  - Between segments, every entry of `edges` is unreached.
 *  - `sequence_starts` is set only where a search was made, and at the end. Edges start nowhere else.
 *  - libzstd is given plain distances, and works out the repeats again. So a wrong price or repeat here can
 *    cost bytes, but cannot make a block wrong. */

#include "encode/zstd/parse.h"
#include "base/cleanup.h"
#include "encode/zstd/split.h"

/* Tuned. A match longer than this is taken at once and ends the segment: weighing it would take a step for
 * each of its bytes, and gain little. */
#define NICE_LENGTH 256

/* Tuned. A segment's least length grows from SEGMENT_FIRST to SEGMENT_USUAL, as the prices become more than
 * a guess. At SEGMENT_MAX it ends even if matches cross. */
#define SEGMENT_FIRST 256
#define SEGMENT_USUAL 1024
#define SEGMENT_MAX 4096

/* Tuned. One use of a symbol counts this much, so that counts can fade by fractions. COUNT_FLOOR is added to
 * every count when pricing, so that a symbol which has not been used yet can still be chosen. */
#define COUNT_WEIGHT 16
#define COUNT_FLOOR 8

/* Tuned. An alphabet's counts are scaled down whenever they add up to more uses than this. */
#define LITERALS_REMEMBERED 4000
#define SEQUENCES_REMEMBERED 500
#define SEQUENCES_REMEMBERED_LONG 2000

/* Format: a literal's Huffman code has 1 to 11 bits. The other alphabets' codes can take a fraction of a
 * bit, and their cap is tuned. */
#define LITERAL_PRICE_MAX (11 * BIT)
#define CODE_PRICE_MAX (10 * BIT)

/* Tuned. Of two paths that are nearly as short, the one with fewer matches is faster to expand. */
#define SEQUENCE_PENALTY (BIT / 2)

/* Tuned. No literal takes less than a bit, so matches win where a letter is worth much less. */
#define NOISE_ENTROPY_MIN (15 * BIT / 16)

/* Only saves time: the price of a longer run is worked out when it is needed. */
#define LITERAL_LENGTHS_TABLED 64

/* Where a sequence's literals start, which is where the match before it ended, and the repeats there. */
typedef struct SequenceStart {
        int32_t position;
        uint32_t repeats[3]; /* the latest first */
} SequenceStart;

typedef struct ZstdPrices {
        int32_t symbols[_SYMBOLS_MAX]; /* extra bits included */

        /* The prices of lengths again, indexed by the length itself and not by its code. */
        int32_t literal_lengths[LITERAL_LENGTHS_TABLED];
        PathEdge match_lengths[NICE_LENGTH + 1];
} ZstdPrices;

struct ZstdParser {
        MatchFinder finder;
        ZstdSplitter splitter;
        ParseEffort effort;

        ZstdHistogram statistics;
        ZstdPrices prices;

        /* The result so far. */
        ZSTD_Sequence *sequences;
        size_t n_sequences;
        SequenceStart open;

        /* By position within the segment. An edge's cost leaves out the next sequence's literal length. */
        PathEdge edges[SEGMENT_MAX + NICE_LENGTH + 2];
        SequenceStart sequence_starts[SEGMENT_MAX + 1]; /* of the sequence whose match would start there */
};

/* The worst case: the shortest matches throughout, plus the delimiters (see zstd_parse()). */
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

/* Prices the symbols from `first` to before `end` by their counts, and then lets the counts fade. */
static void price_alphabet(ZstdParser *parser,
                           unsigned first,
                           unsigned end,
                           uint32_t remembered,
                           int32_t price_min,
                           int32_t price_max) {
        uint32_t *counts = parser->statistics.counts, total = 0;

        for (unsigned i = first; i < end; i++)
                total += counts[i] + COUNT_FLOOR;

        int32_t whole = log2_cost(total);
        for (unsigned i = first; i < end; i++) {
                int32_t price = whole - log2_cost(counts[i] + COUNT_FLOOR);
                parser->prices.symbols[i] = CLAMP(price, price_min, price_max);
        }

        if (total > remembered * COUNT_WEIGHT) {
                uint64_t scale = ((uint64_t) remembered * COUNT_WEIGHT << 16) / total;
                for (unsigned i = first; i < end; i++)
                        counts[i] = counts[i] * scale >> 16;
        }
}

static void update_prices(ZstdParser *parser) {
        ZstdPrices *prices = &parser->prices;
        uint32_t sequences = parser->effort.long_memory ? SEQUENCES_REMEMBERED_LONG : SEQUENCES_REMEMBERED;

        price_alphabet(parser, SYMBOLS_LITERAL, SYMBOLS_LITERAL_LENGTH, LITERALS_REMEMBERED, BIT,
                       LITERAL_PRICE_MAX);
        price_alphabet(parser, SYMBOLS_LITERAL_LENGTH, SYMBOLS_MATCH_LENGTH, sequences, 0, CODE_PRICE_MAX);
        price_alphabet(parser, SYMBOLS_MATCH_LENGTH, SYMBOLS_OFFSET, sequences, 0, CODE_PRICE_MAX);
        price_alphabet(parser, SYMBOLS_OFFSET, _SYMBOLS_MAX, sequences, 0, CODE_PRICE_MAX);

        for (unsigned code = 0; code < SYMBOLS_MATCH_LENGTH - SYMBOLS_LITERAL_LENGTH; code++)
                prices->symbols[SYMBOLS_LITERAL_LENGTH + code] += literal_length_extra_bits(code) * BIT;
        for (unsigned code = 0; code < SYMBOLS_OFFSET - SYMBOLS_MATCH_LENGTH; code++)
                prices->symbols[SYMBOLS_MATCH_LENGTH + code] +=
                        match_length_extra_bits(code) * BIT + SEQUENCE_PENALTY;
        for (unsigned code = 0; code < _SYMBOLS_MAX - SYMBOLS_OFFSET; code++)
                prices->symbols[SYMBOLS_OFFSET + code] += code * BIT;

        for (uint32_t run = 0; run < LITERAL_LENGTHS_TABLED; run++)
                prices->literal_lengths[run] =
                        prices->symbols[SYMBOLS_LITERAL_LENGTH + literal_length_code(run)];
        for (uint32_t length = MATCH_LENGTH_MIN; length <= NICE_LENGTH; length++)
                prices->match_lengths[length] = PATH_EDGE(
                        prices->symbols[SYMBOLS_MATCH_LENGTH + match_length_code(length)], length, 0);
}

/* A first guess, in which every number is tuned: literals are like the block's opening bytes, short lengths
 * are likelier than long ones, and repeats are likelier than other offsets. Only in noise can the
 * opening bytes be trusted in full, as elsewhere matches take the commonest. */
static void guess_statistics(ZstdParser *parser, size_t size) {
        uint32_t *counts = parser->statistics.counts;

        parser->statistics = (ZstdHistogram){};
        histogram_add_literals(&parser->statistics, parser->finder.data, MIN(size, 2048U), 2);
        for (unsigned i = SYMBOLS_LITERAL; i < SYMBOLS_LITERAL_LENGTH; i++)
                counts[i] = parser->effort.chance_length > 0 ? counts[i] * COUNT_WEIGHT
                                                             : MIN(counts[i], 200U) + 4;
        for (unsigned i = SYMBOLS_LITERAL_LENGTH; i < SYMBOLS_MATCH_LENGTH; i++)
                counts[i] = 24 * COUNT_WEIGHT / (i - SYMBOLS_LITERAL_LENGTH + 1);
        for (unsigned i = SYMBOLS_MATCH_LENGTH; i < SYMBOLS_OFFSET; i++)
                counts[i] = 24 * COUNT_WEIGHT / (i - SYMBOLS_MATCH_LENGTH + 3);
        for (unsigned i = SYMBOLS_OFFSET; i < _SYMBOLS_MAX; i++)
                counts[i] = 24 * COUNT_WEIGHT / (i < SYMBOLS_OFFSET + 2 ? 2 : 6);
}

static inline int32_t literal_length_price(const ZstdPrices *prices, uint32_t run) {
        return run < LITERAL_LENGTHS_TABLED
                       ? prices->literal_lengths[run]
                       : prices->symbols[SYMBOLS_LITERAL_LENGTH + literal_length_code(run)];
}

/* The distances that the three repeat codes stand for. With no literal since the last match, its distance
 * again would only have made it longer. So there the format shifts the codes by one, and the third means
 * that distance less one. */
static inline void list_repeats(const SequenceStart *from, bool after_match, uint32_t ret[3]) {
        ret[0] = after_match ? from->repeats[1] : from->repeats[0];
        ret[1] = after_match ? from->repeats[2] : from->repeats[1];
        ret[2] = after_match ? from->repeats[0] - 1 : from->repeats[2];
}

/* The format numbers the repeats 1 to 3, and any other distance as itself plus 3. The code is the highest
 * bit of that number, and is also the count of its extra bits. */
static inline unsigned offset_code(const SequenceStart *from, bool after_match, uint32_t distance) {
        uint32_t repeats[3];

        list_repeats(from, after_match, repeats);
        if (distance == repeats[0])
                return 0;
        return distance == repeats[1] || distance == repeats[2] ? 1 : high_bit(distance + 3);
}

/* After a match at `start`. Its distance moves to the front of the repeats, or pushes out the oldest. */
static inline SequenceStart sequence_start_after(const SequenceStart *from, int32_t start, Match match) {
        const uint32_t *repeats = from->repeats;
        bool same = match.distance == repeats[0] && start > from->position;

        return (SequenceStart){
                start + match.length,
                { match.distance, same ? repeats[1] : repeats[0],
                  same || match.distance == repeats[1] ? repeats[2] : repeats[1] },
        };
}

/* Closes the open sequence with a match at `start`, counts its codes, and opens the next. */
static void emit(ZstdParser *parser, int32_t start, Match match) {
        SequenceStart *from = &parser->open;
        ZSTD_Sequence *sequence = &parser->sequences[parser->n_sequences++];

        *sequence = (ZSTD_Sequence){
                .offset = match.distance,
                .litLength = start - from->position,
                .matchLength = match.length,
                .rep = offset_code(from, start == from->position, match.distance),
        };
        histogram_add_sequence(&parser->statistics, sequence, COUNT_WEIGHT);
        *from = sequence_start_after(from, start, match);
}

/* Makes the best path through the segment at `base` final. Its last match ends at `last`, and literals
 * follow up to `end`. */
static void emit_path(ZstdParser *parser, int32_t base, int32_t last, int32_t end) {
        uint16_t ends[SEGMENT_MAX / MATCH_LENGTH_MIN + 1];
        int32_t counted = base;
        size_t n = 0;

        /* Backwards: an edge leads to its match's start, which knows where the match before it ended. */
        for (int32_t at = last - base; at > 0;) {
                ends[n++] = at;
                at = parser->sequence_starts[at - edge_match(parser->edges[at]).length].position - base;
        }

        while (n-- > 0) {
                Match match = edge_match(parser->edges[ends[n]]);
                int32_t start = base + ends[n] - match.length;

                histogram_add_literals(&parser->statistics, parser->finder.data + counted, start - counted,
                                       COUNT_WEIGHT);
                emit(parser, start, match);
                counted = parser->open.position;
        }
        histogram_add_literals(&parser->statistics, parser->finder.data + counted, end - counted,
                               COUNT_WEIGHT);
}

/* `edges` starts where the match does, and `cost` is that of all before it, its literal length included. */
static inline void relax_match(const ZstdPrices *prices,
                               PathEdge *edges,
                               int32_t cost,
                               unsigned code,
                               uint32_t shortest,
                               Match match) {
        PathEdge base = PATH_EDGE(cost + prices->symbols[SYMBOLS_OFFSET + code], 0, match.distance);

        edges_relax(edges, prices->match_lengths, base, shortest, MIN(match.length, NICE_LENGTH));
}

/* Relaxes the edges of the matches that start at a position, and returns the longest match. The repeats come
 * first, as they are cheapest. Each later match serves only for the lengths that none before it reached. */
static inline Match relax_matches(const ZstdParser *parser,
                                  PathEdge *edges,
                                  const SequenceStart *from,
                                  int32_t position,
                                  int32_t cost,
                                  uint32_t limit) {
        const ZstdPrices *prices = &parser->prices;
        const uint8_t *here = parser->finder.data + position;
        Match longest = { MATCH_LENGTH_MIN - 1 }, matches[MATCHES_MAX];
        uint32_t repeats[3];

        list_repeats(from, from->position == position, repeats);
        for (unsigned i = 0; i < 3; i++) {
                /* It must lie within the block, and its first three bytes must agree. A repeat of 0 wraps
                 * around, and fails the first test. */
                if (repeats[i] - 1 >= (uint32_t) position ||
                    (peek_le32(here) ^ peek_le32(here - repeats[i])) << 8 != 0)
                        continue;

                Match match = { common_length(here, here - repeats[i], limit), repeats[i] };
                if (match.length > longest.length) {
                        unsigned code = i == 0 ? 0 : 1; /* as offset_code() gives */

                        relax_match(prices, edges, cost, code, longest.length + 1, match);
                        longest = match;
                }
        }

        size_t n = match_finder_search(&parser->finder, position,
                                       MAX(longest.length, parser->effort.chance_length), limit,
                                       parser->effort.depth, matches);
        for (size_t i = 0; i < n; i++) {
                relax_match(prices, edges, cost, high_bit(matches[i].distance + 3), longest.length + 1,
                            matches[i]);
                longest = matches[i];
        }
        return longest;
}

/* The start of the sequence that would follow the match of the cheapest edge into `at`. */
static inline SequenceStart sequence_start_at(const ZstdParser *parser, int32_t base, int32_t at) {
        Match match = edge_match(parser->edges[at]);

        return sequence_start_after(&parser->sequence_starts[at - match.length], base + at - match.length,
                                    match);
}

/* Parses at least `wanted` bytes from `base`, unless `end` or a very long match comes first. Returns the
 * position up to which the parse is now final. */
static int32_t parse_segment(ZstdParser *parser, int32_t base, int32_t wanted, int32_t end) {
        const ZstdPrices *prices = &parser->prices;
        const uint8_t *data = parser->finder.data + base;
        PathEdge *edges = parser->edges;
        int32_t at_max = MIN(end - base, SEGMENT_MAX), at;
        int32_t furthest = 0; /* the end of any match so far */
        Match longest = {};

        /* The cheapest path to `at` that ends in a run of literals: where the run starts, which may be
         * before the segment, and the cost without the price of the run's length. */
        int32_t run_start = parser->open.position - base, run_cost = 0;

        for (at = 0;; at++) {
                /* A match from here follows either another at once, or the run. `cost` is the lower of the
                 * two with the literal length paid for, and `next` is `by_match` one position on. */
                int32_t match_cost = edge_cost(edges[at]);
                int32_t by_match = match_cost + prices->literal_lengths[0];
                int32_t by_run = run_cost + literal_length_price(prices, at - run_start);
                int32_t cost = MIN(by_match, by_run), from = by_match <= by_run ? at : run_start;
                int32_t next = edge_cost(edges[at + 1]) + prices->literal_lengths[0];
                bool stop = at == at_max || (at >= wanted && at >= furthest);

                /* The search is skipped if a match already reaches the next position cheaply enough. */
                if (stop || next > cost + parser->effort.skip_margin) {
                        parser->sequence_starts[at] =
                                from > 0 ? sequence_start_at(parser, base, from) : parser->open;
                        if (stop)
                                break;

                        longest = relax_matches(parser, edges + at, &parser->sequence_starts[at], base + at,
                                                cost, end - base - at);
                        if (longest.length > NICE_LENGTH)
                                break;
                        if (longest.length >= MATCH_LENGTH_MIN)
                                furthest = MAX(furthest, at + (int32_t) longest.length);
                }

                /* As a literal, this byte extends the run, or starts one after the match that ends here. */
                bool restart = match_cost + prices->literal_lengths[1] <=
                               run_cost + literal_length_price(prices, at + 1 - run_start);
                run_start = restart ? at : run_start;
                run_cost = (restart ? match_cost : run_cost) + prices->symbols[SYMBOLS_LITERAL + data[at]];
        }

        emit_path(parser, base, parser->sequence_starts[at].position, base + at);
        edges_clear(edges, at + NICE_LENGTH + 1);

        if (longest.length <= NICE_LENGTH)
                return base + at;
        emit(parser, base + at, longest);
        return parser->open.position;
}

/* A very long match can cut a segment short, so not each one is followed by an update of the prices. */
static void parse_zstd_block(ZstdParser *parser, int32_t start, int32_t end) {
        int32_t updated = start;

        update_prices(parser);
        for (int32_t position = start; position < end;) {
                int32_t wanted = CLAMP(position / 4, SEGMENT_FIRST, SEGMENT_USUAL);

                position = parse_segment(parser, position, wanted, end);
                if (position - updated >= wanted) {
                        update_prices(parser);
                        updated = position;
                }
        }
}

size_t zstd_parse(ZstdParser *parser,
                  const uint8_t *block,
                  size_t size,
                  ParseEffort effort,
                  const ZSTD_Sequence **ret) {
        match_finder_load(&parser->finder, block, size);
        parser->effort = effort_for_noise(effort, &parser->finder, size, NOISE_ENTROPY_MIN);
        guess_statistics(parser, size);
        edges_clear(parser->edges, ELEMENTSOF(parser->edges));
        parser->open = (SequenceStart){ .repeats = { 1, 4, 8 } }; /* the format's */
        parser->n_sequences = 0;

        /* A frame is made of zstd's own blocks, of 128 KiB at most. A match may copy from an earlier one,
         * but must end in its own. A *delimiter*, which is a sequence without a match, ends each and takes
         * its last literals. */
        for (size_t start = 0; start < size; start += ZSTD_BLOCKSIZE_MAX) {
                size_t end = MIN(start + ZSTD_BLOCKSIZE_MAX, size), first = parser->n_sequences;

                parse_zstd_block(parser, start, end);
                parser->sequences[parser->n_sequences++] =
                        (ZSTD_Sequence){ .litLength = end - parser->open.position };
                parser->open.position = end;
                parser->n_sequences =
                        first + zstd_split(&parser->splitter, block + start, end - start,
                                           parser->sequences + first, parser->n_sequences - first);
        }

        *ret = parser->sequences;
        return parser->n_sequences;
}
