/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The optimal parser for LZMA. encode/path.h explains the method and its terms, and codec/lzma-model.h the
 * format's.
 *
 * Problem. A symbol's price depends on the model, which every symbol before it has moved. It also depends on
 * the *history* of its own path: the state, and the four distances that can be repeated.
 *
 * Method. The model is held still for a *segment* of a few hundred bytes. The segment ends at a position
 * that no match found so far crosses. Then its cheapest path goes to the coder, which moves the model, and
 * the next segment is priced by that.
 *
 * The history is followed exactly. Each position has two *nodes*, one for the cheapest path that ends in a
 * match and one for the cheapest that ends in a literal, and each node has that path's history. Literals and
 * repeats are tried from the cheaper, and from the other if it is close. New distances, which cost nearly
 * the same from either, are searched once and tried from one. Here "match" takes in repeats, short ones too.
 *
 * A position just after a match's start would find that match again, and all that it had beaten. So where
 * the match is cheap enough, the search asks only for one that ends later; see LzmaEffort.
 *
 * Between segments, data that counts up is left to stride.c, and data that is compressed already to raw.c.
 *
 * Invariants:
 *  - A segment starts at the coder's position and with the coder's history. `at`, the indexes of `edges` and
 *    `nodes`, and costs count from there.
 *  - A literal node is filled from the position before it. A match node is filled from `edges` only when its
 *    position is searched, as most are skipped. Edges start only at searched positions.
 *  - The block's first byte is written before any segment, so every repeat leads into the block.
 *  - Between segments, every entry of `edges` is unreached.
 *  - The coder gets plain distances and decides itself which are repeats. So a wrong price or history
 *    here can cost bytes, but cannot make a block wrong. */

#include "encode/lzma/parse.h"
#include "encode/lzma/raw.h"
#include "encode/lzma/stride.h"

/* All of these are tuned. */
#define SEGMENT_MIN 128
#define PAIR_WINDOW 256       /* further off, two literals are cheaper than a match of two bytes */
#define STRIDE_INTERVAL 4096U /* the most input between two looks for a stride */
#define SKIP_STEPS_MAX 8      /* see LzmaEffort */

/* A low guess at the literal and the flags of a compound edge. Half of these edges lose even so, and need no
 * exact price. */
#define COMPOUND_PRICE_MIN (6 * BIT)

/* Bytes of output between updates of the tables of prices. The model moves fastest at the start, so the
 * intervals grow up to these. Updating all tables every 96 bytes took 5% of the time, and gave 0.02%. */
#define UPDATE_INTERVAL_MIN 64U
#define UPDATE_INTERVAL_MAX 256U
#define FULL_UPDATE_INTERVAL_MAX 2048U

/* A price leaves out that the symbol moves the model, which can make later symbols dearer. These are added
 * for that: to matches of one or two bytes, to repeats, and to new distances. */
#define SHORT_MATCH_PENALTY (BIT / 2)
#define REPEAT_PENALTY (5 * BIT / 8)
#define NEW_DISTANCE_PENALTY (3 * BIT / 8)

/* Marks an edge that starts at a literal node. */
#define AFTER_LITERAL PATH_EDGE(0, EDGE_LENGTH_MAX + 1, 0)

/* Marks an edge that stands for three symbols: a match as long as it can be, a literal, and a repeat of the
 * same distance. That is a copy with one byte changed. Taken a symbol at a time, such a path would lose its
 * node to a cheaper one before the repeat could pay off. With a fixed discount in place of this edge, and
 * shallower searches, large blocks of code came out about 0.3% larger than liblzma's. */
#define COMPOUND PATH_EDGE(0, 2 * (EDGE_LENGTH_MAX + 1), 0)

/* The position that is being searched. */
typedef struct LzmaCursor {
        const uint8_t *here;
        uint32_t position; /* in the block */
        uint32_t limit;    /* on the length of an edge from here */
        uint32_t position_state;
        PathEdge *edges;       /* from here on */
        const LzmaNode *nodes; /* the two here */
        uint32_t furthest;     /* the length of the longest compound edge from here */
} LzmaCursor;

/* An edge from one of the two nodes, still without its length. */
static inline PathEdge edge_from(const LzmaCursor *cursor, unsigned kind, int32_t price, uint32_t distance) {
        return PATH_EDGE(cursor->nodes[kind].cost + price, 0, distance) |
               (kind == NODE_LITERAL ? AFTER_LITERAL : 0);
}

static inline unsigned cheaper_node(const LzmaNode nodes[_NODE_MAX]) {
        return nodes[NODE_LITERAL].cost < nodes[NODE_MATCH].cost ? NODE_LITERAL : NODE_MATCH;
}

/* The node at which the cheapest edge into `at` starts. */
static inline const LzmaNode *node_before(const LzmaParser *parser, int32_t at) {
        PathEdge edge = parser->edges[at];

        return &parser->nodes[at - edge_match(edge).length]
                             [edge & AFTER_LITERAL ? NODE_LITERAL : NODE_MATCH];
}

/* Extends `edge`, which ends with `match`, by a literal and a repeat. */
static void relax_compound(const LzmaParser *parser, LzmaCursor *cursor, PathEdge edge, Match match) {
        const LzmaCoder *coder = &parser->coder;
        uint32_t start = match.length + 1;
        uint32_t position_state = lzma_position_state(coder, cursor->position + start);
        uint32_t length = common_length_padded(cursor->here + start, cursor->here + start - match.distance,
                                               cursor->limit - start);

        edge += COMPOUND + PATH_EDGE(REPEAT_PENALTY, 1, 0) +
                parser->prices.repeat_lengths[position_state][length];
        if (edge + PATH_EDGE(COMPOUND_PRICE_MIN, 0, 0) >= cursor->edges[start + length])
                return;

        const LzmaNode *from = &cursor->nodes[edge & AFTER_LITERAL ? NODE_LITERAL : NODE_MATCH];
        unsigned state = lzma_history_after_match(&from->history, match).state;
        int32_t price =
                literal_price(coder, state, match.distance, cursor->position + match.length) +
                repeat_price(&coder->bit_prices, lzma_state_after_literal(state), position_state, 0, true);

        edge += PATH_EDGE(price, 0, 0);
        cursor->edges[start + length] = MIN(cursor->edges[start + length], edge);
        cursor->furthest = MAX(cursor->furthest, start + length);
}

/* A compound edge exists if the byte after the match differs, and the two after that agree again. */
static inline void try_compound(const LzmaParser *parser, LzmaCursor *cursor, PathEdge edge, Match match) {
        const uint8_t *next = cursor->here + match.length + 1;

        if (peek_le16(next) == peek_le16(next - match.distance) &&
            next[-1] != *(next - 1 - match.distance) && match.length + 1 + LZMA_LENGTH_MIN <= cursor->limit)
                relax_compound(parser, cursor, edge, match);
}

/* The short repeat, then each repeat for the lengths that none before it reached. Returns the longest. */
_always_inline_ Match relax_repeats(const LzmaParser *parser, LzmaCursor *cursor, unsigned kind) {
        const LzmaModel *model = &parser->coder.bit_prices;
        const LzmaHistory *history = &cursor->nodes[kind].history;
        const uint8_t *here = cursor->here;
        const PathEdge *lengths = parser->prices.repeat_lengths[cursor->position_state];
        Match longest = { .length = 1 };
        unsigned agreeing = 0;

        if (*here == *(here - history->repeats[0])) {
                int32_t price = repeat_price(model, history->state, cursor->position_state, 0, false) +
                                SHORT_MATCH_PENALTY;
                PathEdge edge = edge_from(cursor, kind, price, history->repeats[0]) + PATH_EDGE(0, 1, 0);

                cursor->edges[1] = MIN(cursor->edges[1], edge);
        }

#pragma GCC unroll 4
        for (unsigned i = 0; i < LZMA_REPEATS; i++)
                agreeing |= (peek_le16(here) == peek_le16(here - history->repeats[i])) << i;

        for (; agreeing != 0; agreeing &= agreeing - 1) {
                unsigned i = __builtin_ctz(agreeing);
                uint32_t distance = history->repeats[i];
                uint32_t length = common_length_padded(here, here - distance, cursor->limit);

                if (length <= longest.length)
                        continue;

                int32_t price = repeat_price(model, history->state, cursor->position_state, i, true) +
                                REPEAT_PENALTY;
                PathEdge edge = edge_from(cursor, kind, price, distance);

                edges_relax(cursor->edges, lengths, edge, longest.length + 1, length);
                longest = (Match){ length, distance };
                try_compound(parser, cursor, edge + lengths[length], longest);
        }
        return longest;
}

static inline int32_t new_distance_price(const LzmaParser *parser, const LzmaCursor *cursor, unsigned kind) {
        return match_price(&parser->coder.bit_prices, cursor->nodes[kind].history.state,
                           cursor->position_state, false) +
               NEW_DISTANCE_PENALTY;
}

_always_inline_ void
relax_match(const LzmaParser *parser, LzmaCursor *cursor, PathEdge base, uint32_t shortest, Match match) {
        const LzmaPrices *prices = &parser->prices;
        const PathEdge *lengths = prices->match_lengths[cursor->position_state];
        unsigned slot = lzma_slot(match.distance - 1);
        PathEdge edge = 0;

        base += PATH_EDGE(footer_price(prices, match.distance - 1), 0, match.distance);
        for (uint32_t length = shortest; length <= match.length; length++) {
                edge = base + lengths[length] +
                       PATH_EDGE(prices->slots[lzma_slot_context(length)][slot], 0, 0);
                cursor->edges[length] = MIN(cursor->edges[length], edge);
        }
        try_compound(parser, cursor, edge, match);
}

/* Relaxes a match for the lengths that the one before it did not reach, and takes its place. */
_always_inline_ void
relax_next_match(const LzmaParser *parser, LzmaCursor *cursor, PathEdge base, Match *longest, Match match) {
        relax_match(parser, cursor, base, MAX(longest->length + 1, MATCH_LENGTH_MIN), match);
        *longest = match;
}

/* Searches for matches longer than `known`, and tries them from one node. Returns the longest, or else a
 * distance of 0. Relaxing each as it is found takes fewer branches than a list from match_finder_search().
 */
_always_inline_ Match relax_new_matches(const LzmaParser *parser,
                                        LzmaCursor *cursor,
                                        unsigned kind,
                                        uint32_t known) {
        const MatchFinder *finder = &parser->finder;
        PathEdge base = edge_from(cursor, kind, new_distance_price(parser, cursor, kind), 0);
        int32_t position = cursor->position, steps = parser->effort.search.depth;
        Match longest = { .length = known };

        known = MAX(known, parser->effort.search.chance_length);
        if (known < LZMA_LENGTH_MIN && cursor->limit >= LZMA_LENGTH_MIN) {
                Match pair = { LZMA_LENGTH_MIN, match_finder_pair(finder, position, PAIR_WINDOW) };

                if (pair.distance != 0) {
                        relax_match(parser, cursor, base + PATH_EDGE(SHORT_MATCH_PENALTY, 0, 0), pair.length,
                                    pair);
                        longest = pair;
                }
        }

        /* For three bytes, only the nearest candidate is tried. */
        if (known < MATCH_LENGTH_MIN) {
                int32_t candidate = finder->links3[position];
                if (candidate < MAX(position - (int32_t) finder->window, 0))
                        return longest;

                uint32_t length =
                        common_length_padded(cursor->here, finder->data + candidate, cursor->limit);
                if (length >= MATCH_LENGTH_MIN)
                        relax_next_match(parser, cursor, base, &longest,
                                         (Match){ length, position - candidate });
                known = MAX(length, MATCH_LENGTH_MIN);
        }

        for (; known < cursor->limit; known = longest.length) {
                Match match = match_finder_longer(finder, position, known, cursor->limit, &steps);
                if (match.length == 0)
                        break;

                relax_next_match(parser, cursor, base, &longest, match);
        }
        return longest;
}

_always_inline_ LzmaNode node_after_literal(const LzmaParser *parser,
                                            const LzmaNode *from,
                                            uint32_t position) {
        const LzmaHistory *history = &from->history;

        return (LzmaNode){
                .history = { history->repeats, lzma_state_after_literal(history->state) },
                .cost = from->cost +
                        literal_price(&parser->coder, history->state, history->repeats[0], position),
                .last_match = from->last_match,
        };
}

/* Relaxes every edge that starts at a position, but no new match up to `known`. Returns the longest match.
 */
_always_inline_ Match relax_position(LzmaParser *parser, LzmaCursor *cursor, int32_t at, uint32_t known) {
        const LzmaNode *nodes = cursor->nodes;
        LzmaNode *next = &parser->nodes[at + 1][NODE_LITERAL];
        unsigned kind = cheaper_node(nodes), dearer = !kind;

        *next = node_after_literal(parser, &nodes[kind], cursor->position);
        Match repeat = relax_repeats(parser, cursor, kind);

        if (nodes[dearer].cost <= nodes[kind].cost + parser->effort.node_margin) {
                LzmaNode other = node_after_literal(parser, &nodes[dearer], cursor->position);

                if (other.cost < next->cost)
                        *next = other;
                (void) relax_repeats(parser, cursor, dearer);
                if (nodes[dearer].cost + new_distance_price(parser, cursor, dearer) <
                    nodes[kind].cost + new_distance_price(parser, cursor, kind))
                        kind = dearer;
        }

        Match match = relax_new_matches(parser, cursor, kind, MAX(repeat.length, known));
        return match.distance != 0 ? match : repeat;
}

/* Works out the history that the cheapest edge into `at` leaves. */
_always_inline_ void complete_match_node(LzmaParser *parser, int32_t at) {
        LzmaNode *node = &parser->nodes[at][NODE_MATCH];
        PathEdge edge = parser->edges[at];

        node->cost = edge_cost(edge);
        node->last_match = at;
        if (node->cost >= COST_UNREACHED)
                return;

        node->history = lzma_history_after_match(&node_before(parser, at)->history, edge_match(edge));

        /* After the literal of a compound edge, its repeat changes only the state. */
        if (edge & COMPOUND)
                node->history.state = lzma_state_after_repeat(0, false);
}

static void write_edge(LzmaCoder *coder, PathEdge edge) {
        Match match = edge_match(edge);

        /* A coder that has overflowed stands still, so the distance may lead out of the block from there. */
        if (coder->overflowed)
                return;

        /* The edge has only the sum of its lengths. Its first match ends at the first byte that differs. */
        if (edge & COMPOUND) {
                const uint8_t *here = coder->data + coder->position;
                uint32_t length = common_length(here, here - match.distance, match.length);

                lzma_coder_put_match(coder, (Match){ length, match.distance });
                lzma_coder_put_literals(coder, 1);
                match.length -= length + 1;
        }
        lzma_coder_put_match(coder, match);
}

/* Collects the matches of the cheapest path to `end` from the back, and writes them and the literals between
 * them from the front. */
static void write_path(LzmaParser *parser, int32_t end) {
        const LzmaNode *nodes = parser->nodes[end];
        uint16_t ends[LZMA_SEGMENT_MAX];
        int32_t written = 0;
        size_t n = 0;

        for (int32_t at = nodes[cheaper_node(nodes)].last_match; at > 0;
             at = node_before(parser, at)->last_match)
                ends[n++] = at;

        while (n-- > 0) {
                Match match = edge_match(parser->edges[ends[n]]);

                lzma_coder_put_literals(&parser->coder, ends[n] - match.length - written);
                write_edge(&parser->coder, parser->edges[ends[n]]);
                written = ends[n];
        }
        lzma_coder_put_literals(&parser->coder, end - written);
}

/* Starts the first loads of a search that is likely to come, as one does at the end of a match. That saved
 * 6% of the time in blocks of 1 MiB. A negative link does no harm. */
_always_inline_ void prefetch_search(const MatchFinder *finder, uint32_t position) {
        int32_t by_4 = finder->links4[position], by_8 = finder->links8[position];

        __builtin_prefetch(finder->links4 + by_4);
        __builtin_prefetch(finder->links8 + by_8);
        __builtin_prefetch(finder->data + by_4);
        __builtin_prefetch(finder->data + by_8);
}

static void parse_segment(LzmaParser *parser, uint32_t size) {
        const LzmaEffort *effort = &parser->effort;
        uint32_t base = parser->coder.position;
        int32_t last = MIN(size - base, LZMA_SEGMENT_MAX), at;
        int32_t reach = 0;    /* where the furthest match ends */
        int32_t furthest = 0; /* where the furthest edge of any kind ends */
        PathEdge *edges = parser->edges;
        Match longest = {};

        parser->nodes[0][NODE_MATCH] = (LzmaNode){ .cost = COST_UNREACHED };
        parser->nodes[0][NODE_LITERAL] = (LzmaNode){ .history = parser->coder.history };

        for (at = 0; at < last && (at < SEGMENT_MIN || at < furthest); at++) {
                int32_t cost = MIN(edge_cost(edges[at]), parser->nodes[at][NODE_LITERAL].cost);
                int32_t margin = effort->search.skip_margin +
                                 effort->skip_step * CLAMP(reach - at - 1, 0, SKIP_STEPS_MAX);

                parser->nodes[at + 1][NODE_LITERAL].cost = COST_UNREACHED;
                if (edge_cost(edges[at + 1]) <= cost + margin)
                        continue;

                LzmaCursor cursor = {
                        .here = parser->finder.data + base + at,
                        .position = base + at,
                        .limit = MIN(size - base - at, LZMA_LENGTH_MAX),
                        .position_state = lzma_position_state(&parser->coder, base + at),
                        .edges = edges + at,
                        .nodes = parser->nodes[at],
                };
                bool is_cheap = edge_cost(edges[reach]) <= cost + effort->reach_margin;

                complete_match_node(parser, at);
                longest = relax_position(parser, &cursor, at, MAX(reach - at, 0) * is_cheap);
                if (longest.length >= effort->nice_length)
                        break;
                reach = MAX(reach, at + (int32_t) longest.length);
                prefetch_search(&parser->finder, MIN(base + reach, size - 1));
                prefetch_search(&parser->finder, MIN(base + reach + 1, size - 1));
                furthest = MAX(furthest, MAX(reach, at + (int32_t) cursor.furthest));
        }

        complete_match_node(parser, at);
        write_path(parser, at);
        if (longest.length >= effort->nice_length)
                lzma_coder_put_match(&parser->coder, longest);
        edges_clear(edges, at + LZMA_LENGTH_MAX + 1);
}

static uint32_t output_size(const LzmaCoder *coder) {
        return coder->range.next - coder->output;
}

/* The model moves with the symbols written, so updates are timed by the output and not by the input. */
static void update_prices(LzmaParser *parser) {
        uint32_t written = output_size(&parser->coder);
        bool all = written >= parser->full_update_due;

        if (written < parser->update_due)
                return;

        lzma_prices_update(&parser->prices, &parser->coder, all);
        parser->update_due = written + CLAMP(written / 4, UPDATE_INTERVAL_MIN, UPDATE_INTERVAL_MAX);
        if (all)
                parser->full_update_due = written + MIN(written / 2, FULL_UPDATE_INTERVAL_MAX);
}

void lzma_parse(LzmaParser *parser, uint32_t size, LzmaEffort effort) {
        LzmaCoder *coder = &parser->coder;
        uint32_t stride_due = SEGMENT_MIN;

        parser->effort = effort;
        parser->update_due = parser->full_update_due = 0;
        edges_clear(parser->edges, ELEMENTSOF(parser->edges));

        lzma_coder_put_literals(coder, 1);
        while (coder->position < size && !coder->overflowed) {
                if (coder->position >= stride_due) {
                        if (lzma_write_stride(coder, &parser->finder, size))
                                continue;
                        stride_due = coder->position + MIN(coder->position, STRIDE_INTERVAL);
                }

                uint32_t position = coder->position, written = output_size(coder);
                update_prices(parser);
                parse_segment(parser, size);

                /* Only after a segment that hardly shrank is it worth looking for compressed data. */
                if (output_size(coder) >= written + (coder->position - position) * 15 / 16)
                        lzma_write_raw(coder, &parser->finder, size);
        }
}
