/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The optimal parser for zstd. encode/path.h explains the method and its terms, and symbols.h the format's.
 *
 * Problem. Prices are not known beforehand (prices.h), and two things tie a match's price to the path before
 * it. Its sequence also pays for the number of literals before the match. And the last three distances, the
 * *repeats*, have codes far cheaper than any other.
 *
 * A *run* here is a run of literals. A *block* is SquashFS's; it becomes one zstd frame, whose parts are
 * called *zstd blocks*.
 *
 * Method.
 *  1. The block is parsed in *segments* of a few thousand bytes, with prices that stand still meanwhile. A
 *     segment ends at a position that no match found so far crosses, so that ending there loses none.
 *  2. Within a segment, parse_segment() finds the cheapest path. For each position, `edges` has the cheapest
 *     path that ends there with a match. The cheapest that ends with a literal is needed only at the present
 *     position, and is kept in a LiteralRun. Unless the position is skipped (ParseEffort), edges.h tries its
 *     matches from the cheaper of the two paths. That path's repeats, and where its last match ended, are
 *     noted in `sequence_starts`, which gives the way back.
 *  3. At the segment's end, emit_path() follows the way back. Its sequences are now final: they join the
 *     result, and their symbols are counted. The counts go to the prices and to split.c.
 *  4. After each 128 KiB, split.c decides where new entropy tables should start. libzstd does the rest.
 *
 * Invariants:
 *  - `open` is the sequence after the last final one. Literals at a segment's end belong to it, and so
 *    run on into the next segment.
 *  - `base`, `position` and SequenceStart count from the start of the block. Costs, `at`, and the
 *    indexes of `edges` and `sequence_starts` count from the start of the segment.
 *  - Between segments, every entry of `edges` is unreached.
 *  - `sequence_starts` is set only where a search was made. Edges start nowhere else.
 *  - Every repeat leads into the block, since they start as 1, and position 0 has no link and so no search.
 *  - libzstd is given plain distances, and works out the repeats again. So a wrong price or repeat here can
 *    cost bytes, but cannot make a block wrong. */

#include "encode/zstd/parse.h"
#include "base/cleanup.h"
#include "encode/zstd/edges.h"
#include "encode/zstd/split.h"

/* Tuned. A segment's least length grows from SEGMENT_FIRST to the effort's, as the prices become more than
 * a guess. At SEGMENT_MAX it ends even if matches cross, and so it does at a match above NICE_LENGTH. */
#define SEGMENT_FIRST 256

/* Tuned. No literal takes less than a bit, so matches win where a letter is worth much less. */
#define NOISE_ENTROPY_MIN (15 * BIT / 16)

#define COPY_STEP 16 /* literals are copied so many at a time, which is mostly once */

/* Where a sequence's literals start, which is where the match before it ended, and the repeats there. */
typedef struct SequenceStart {
        int32_t position;
        uint32_t repeats[3]; /* the latest first */
} SequenceStart;

/* The cheapest path to a position that ends in literals. */
typedef struct LiteralRun {
        int32_t start; /* in the segment, or before it */
        int32_t cost;  /* without the price of its length, or of literals that every path has */
} LiteralRun;

struct ZstdParser {
        MatchFinder finder;
        ZstdSplitter splitter;
        ZstdEffort effort;
        ZstdPrices prices;

        /* The result so far. */
        ZSTD_Sequence *sequences;
        size_t n_sequences;
        SequenceStart open;
        ZstdHistogram chosen; /* since the prices were updated */

        /* By position within the segment. */
        ZstdEdges edges;
        SequenceStart sequence_starts[SEGMENT_MAX]; /* of the sequence whose match would start there */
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

/* For conditions that cannot be predicted: of `?:` the compiler may make a branch. */
static inline uint32_t pick(bool condition, uint32_t if_true, uint32_t if_false) {
        return if_false ^ ((if_true ^ if_false) & -(uint32_t) condition);
}

/* The distances that the three repeat codes stand for. With no literal since the last match, its distance
 * again would only have made it longer. So there the format shifts the codes by one, and the third means
 * that distance less one. */
static inline void list_repeats(const SequenceStart *from, int32_t position, uint32_t ret[3]) {
        const uint32_t *repeats = from->repeats;
        bool after_match = from->position == position;

        ret[0] = pick(after_match, repeats[1], repeats[0]);
        ret[1] = pick(after_match, repeats[2], repeats[1]);
        ret[2] = pick(after_match, repeats[0] - (repeats[0] > 1), repeats[2]);
}

/* The format numbers the repeats 1 to 3, and the code is the highest bit of that number. */
static inline unsigned offset_code(const SequenceStart *from, int32_t position, uint32_t distance) {
        uint32_t repeats[3];

        list_repeats(from, position, repeats);
        return pick(
                distance == repeats[0], 0,
                pick((distance == repeats[1]) | (distance == repeats[2]), 1, plain_offset_code(distance)));
}

/* After a match at `start`. Its distance moves to the front of the repeats, or pushes out the oldest. */
static inline SequenceStart sequence_start_after(const SequenceStart *from, int32_t start, Match match) {
        const uint32_t *repeats = from->repeats;
        bool same = (match.distance == repeats[0]) & (start > from->position);

        return (SequenceStart){
                start + match.length,
                { match.distance, pick(same, repeats[1], repeats[0]),
                  pick(same | (match.distance == repeats[1]), repeats[2], repeats[1]) },
        };
}

/* The start of the sequence that would follow the cheapest edge into `at`, or else the open one. */
_always_inline_ SequenceStart sequence_start_at(const ZstdParser *parser, int32_t base, int32_t at) {
        if (at <= 0)
                return parser->open;

        Match match = edges_match(&parser->edges, at);
        return sequence_start_after(&parser->sequence_starts[at - match.length], base + at - match.length,
                                    match);
}

/* Makes a sequence with a match at `start` final, and counts its codes. */
_always_inline_ void emit(ZstdParser *parser, const SequenceStart *from, int32_t start, Match match) {
        uint32_t *counts = parser->chosen.counts, n_literals = start - from->position;

        counts[SYMBOLS_LITERAL_LENGTH + literal_length_code(n_literals)]++;
        counts[SYMBOLS_MATCH_LENGTH + match_length_code(match.length)]++;
        counts[SYMBOLS_OFFSET + offset_code(from, start, match.distance)]++;
        parser->sequences[parser->n_sequences++] = (ZSTD_Sequence){ .offset = match.distance,
                                                                    .litLength = n_literals,
                                                                    .matchLength = match.length };
}

/* Reads and writes up to COPY_STEP bytes too many. */
static inline uint8_t *copy_literals(uint8_t *to, const uint8_t *from, size_t n) {
        for (size_t i = 0; i <= n; i += COPY_STEP)
                memcpy(to + i, from + i, COPY_STEP);
        return to + n;
}

/* Makes the best path through the segment at `base` final. Its last match ends at `last`, if that is above
 * 0, and literals follow up to `end`. They are gathered first, since one loop counts faster than many. */
static void emit_path(ZstdParser *parser, int32_t base, int32_t last, int32_t end) {
        const uint8_t *data = parser->finder.data + base;
        uint8_t literals[SEGMENT_MAX + COPY_STEP], *gathered = literals;
        uint16_t ends[SEGMENT_MAX / MATCH_LENGTH_MIN + 1];
        int32_t done = 0;
        size_t n = 0;

        /* Backwards: an edge leads to its match's start, which knows where the match before it ended. */
        for (int32_t at = last; at > 0;) {
                ends[n++] = at;
                at = parser->sequence_starts[at - edges_match(&parser->edges, at).length].position - base;
        }

        while (n-- > 0) {
                Match match = edges_match(&parser->edges, ends[n]);
                int32_t start = ends[n] - match.length;

                gathered = copy_literals(gathered, data + done, start - done);
                emit(parser, &parser->sequence_starts[start], base + start, match);
                done = ends[n];
        }
        gathered = copy_literals(gathered, data + done, end - done);
        histogram_add_literals(&parser->chosen, literals, gathered - literals);
        parser->open = sequence_start_at(parser, base, last);
}

/* The prices of the run's length at `at`, and of one more. */
static inline const int32_t *run_length_prices(const ZstdParser *parser, LiteralRun run, int32_t at) {
        return parser->prices.literal_lengths + MIN(at - run.start, PRICED_RUN_MAX);
}

/* As a literal, the byte at `at` extends the run, or starts one after the match that ends there. */
_always_inline_ LiteralRun run_with_literal(const ZstdParser *parser,
                                            LiteralRun run,
                                            int32_t at,
                                            uint8_t byte) {
        int32_t match_cost = parser->edges.costs[at];
        bool restart = match_cost + parser->prices.literal_lengths[1] <=
                       run.cost + run_length_prices(parser, run, at)[1];

        return (LiteralRun){ pick(restart, at, run.start),
                             pick(restart, match_cost, run.cost) + parser->prices.literals[byte] };
}

/* Without a link, not even a repeat is likely to match. */
static inline bool has_link(const MatchFinder *finder, int32_t position) {
        return (finder->links3[position] & finder->links4[position]) >= 0;
}

/* Searches from the path whose last match ends at `from`. Returns the longest match. */
_always_inline_ Match
search_at(ZstdParser *parser, int32_t base, int32_t at, int32_t from, int32_t cost, int32_t end) {
        SequenceStart start = sequence_start_at(parser, base, from);
        EdgeOrigin origin = { &parser->finder,         &parser->prices, &parser->edges,
                              .position = base + at,   .at = at,        .cost = cost,
                              .limit = end - base - at };
        uint32_t repeats[3];

        parser->sequence_starts[at] = start;
        list_repeats(&start, base + at, repeats);
        return relax_matches(&origin, &parser->effort, repeats);
}

/* Parses at least `wanted` bytes from `base`, unless `end` or a very long match comes first. Returns the
 * position up to which the parse is now final. */
static __attribute__((noinline)) int32_t
parse_segment(ZstdParser *parser, int32_t base, int32_t wanted, int32_t end) {
        const uint8_t *data = parser->finder.data + base;
        const int32_t *costs = parser->edges.costs, margin = parser->effort.parse.skip_margin;
        const int32_t no_literals = parser->prices.literal_lengths[0];
        int32_t at_max = MIN(end - base, SEGMENT_MAX), at_end = MIN(wanted, at_max), at, from;
        int32_t furthest = 0; /* the end of any match so far */
        LiteralRun run = { .start = parser->open.position - base };
        Match longest = {};

        for (at = 0;; at++) {
                /* A match from here follows either another at once, or the run. */
                int32_t by_match = costs[at] + no_literals;
                int32_t by_run = run.cost + run_length_prices(parser, run, at)[0];
                int32_t cost = MIN(by_match, by_run);

                from = by_match <= by_run ? at : run.start;
                if (at >= at_end)
                        break;

                /* There is no search if a match already reaches the next position cheaply enough. While that
                 * goes on, which it does inside a match, literals are not even priced. */
                if (costs[at + 1] + no_literals <= cost + margin) {
                        for (; costs[at + 2] <= costs[at + 1] + margin && at + 1 < at_end; at++)
                                run.cost = COST_UNREACHED;
                        run = run_with_literal(parser, run, at, data[at]);
                        continue;
                }

                run = run_with_literal(parser, run, at, data[at]);
                if (!has_link(&parser->finder, base + at)) {
                        /* Beyond all matches, every path takes the same literals. */
                        while (at >= furthest && at + 1 < at_end &&
                               !has_link(&parser->finder, base + at + 1))
                                at++;
                        continue;
                }

                longest = search_at(parser, base, at, from, cost, end);
                if (longest.length > NICE_LENGTH)
                        break;
                furthest = MAX(furthest, at + (int32_t) longest.length);
                at_end = MIN(MAX(at_end, furthest), at_max);
        }

        emit_path(parser, base, from, at);
        edges_forget(&parser->edges, at + NICE_LENGTH + 1);
        if (longest.length <= NICE_LENGTH)
                return base + at;

        emit(parser, &parser->open, base + at, longest);
        parser->open = sequence_start_after(&parser->open, base + at, longest);
        return parser->open.position;
}

/* A frame is made of zstd's own blocks, of 128 KiB at most. A match may copy from an earlier one, but must
 * end in its own. A *delimiter*, which is a sequence without a match, ends each and takes its last literals.
 */
static void parse_zstd_block(ZstdParser *parser, int32_t start, int32_t end) {
        size_t first = parser->n_sequences;

        zstd_split_start(&parser->splitter);
        for (int32_t position = start; position < end;) {
                int32_t wanted = CLAMP(position / 4, SEGMENT_FIRST, parser->effort.segment_size),
                        updated = position;

                /* A very long match can cut a segment short. */
                parser->chosen = (ZstdHistogram){};
                while (position < MIN(updated + wanted, end))
                        position = parse_segment(parser, position, updated + wanted - position, end);

                zstd_prices_update(&parser->prices, &parser->chosen);
                zstd_split_add(&parser->splitter, &parser->chosen, position - updated,
                               (SplitCut){ parser->n_sequences - first, position - parser->open.position });
        }

        parser->sequences[parser->n_sequences++] =
                (ZSTD_Sequence){ .litLength = end - parser->open.position };
        parser->open.position = end;
        parser->n_sequences = first + zstd_split(&parser->splitter, parser->sequences + first,
                                                 parser->n_sequences - first);
}

size_t zstd_parse(ZstdParser *parser,
                  const uint8_t *block,
                  size_t size,
                  ZstdEffort effort,
                  const ZSTD_Sequence **ret) {
        parser->finder.tagged = !effort.finds_all;
        match_finder_load(&parser->finder, block, size);

        parser->effort = effort;
        parser->effort.parse = effort_for_noise(effort.parse, &parser->finder, size, NOISE_ENTROPY_MIN);
        zstd_prices_guess(&parser->prices, block, size, parser->effort.parse.chance_length > 0);
        edges_forget(&parser->edges, ELEMENTSOF(parser->edges.costs));
        parser->open = (SequenceStart){ .repeats = { 1, 1, 1 } }; /* the format's are 1, 4 and 8 */
        parser->n_sequences = 0;

        for (size_t start = 0; start < size; start += ZSTD_BLOCKSIZE_MAX)
                parse_zstd_block(parser, start, MIN(start + ZSTD_BLOCKSIZE_MAX, size));

        *ret = parser->sequences;
        return parser->n_sequences;
}
