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
 * repeats are tried from both. New distances, which cost nearly the same from either, are searched once and
 * tried from the cheaper. Here "match" takes in repeats, short ones too.
 *
 * Data that counts up is left to stride.c, which is asked between segments now and then.
 *
 * Invariants:
 *  - A segment starts at the coder's position and with the coder's history. `at`, the indexes of `edges` and
 *    `nodes`, and costs count from there.
 *  - A literal node is filled from the position before it. A match node is filled from `edges` only when its
 *    position is searched, as most are skipped. Edges start only at searched positions.
 *  - Between segments, every entry of `edges` is unreached.
 *  - The coder gets plain distances and decides itself which are repeats. So a wrong price or history
 *    here can cost bytes, but cannot make a block wrong. */

#include "encode/lzma/parse.h"
#include "encode/lzma/stride.h"

/* All of these are tuned. */
#define SEGMENT_MIN 128
#define NICE_LENGTH 128       /* a match this long is taken at once, and ends the segment */
#define PAIR_WINDOW 256       /* further off, two literals are cheaper than a match of two bytes */
#define NODE_MARGIN (6 * BIT) /* the dearer node of a position is followed only if it is this close */
#define PRICE_UPDATE_BYTES 96 /* of output, between updates of the tables of prices */
#define STRIDE_INTERVAL 4096U /* the most input between two looks for a stride */

/* Also tuned. A price leaves out that the symbol moves the model, which can make later symbols dearer. These
 * are added for that: to matches of one or two bytes, and to repeats. */
#define SHORT_MATCH_PENALTY (BIT / 2)
#define REPEAT_PENALTY (5 * BIT / 8)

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

/* The node at which the cheapest edge into `at` starts. */
static inline const LzmaNode *node_before(const LzmaParser *parser, int32_t at) {
        PathEdge edge = parser->edges[at];

        return &parser->nodes[at - edge_match(edge).length]
                             [edge & AFTER_LITERAL ? NODE_LITERAL : NODE_MATCH];
}

/* Extends `edge`, which ends with `match`, by a literal and a repeat. */
static void relax_compound(const LzmaParser *parser, LzmaCursor *cursor, PathEdge edge, Match match) {
        const LzmaCoder *coder = &parser->coder;
        const LzmaPrices *prices = &parser->prices;
        uint32_t start = match.length + 1;
        uint32_t position_state = lzma_position_state(coder, cursor->position + start);
        uint32_t length = common_length(cursor->here + start, cursor->here + start - match.distance,
                                        cursor->limit - start);
        LzmaHistory history = lzma_history_after_match(
                &cursor->nodes[edge & AFTER_LITERAL ? NODE_LITERAL : NODE_MATCH].history, match);
        unsigned state = lzma_state_after_literal(history.state);
        int32_t price = literal_price(prices, coder, &history, cursor->position + match.length) +
                        match_price(prices, &coder->model, state, position_state, 0) +
                        bit_price(prices, coder->model.is_long_repeat[state][position_state], 1) +
                        REPEAT_PENALTY;

        edge += COMPOUND + PATH_EDGE(price, 1, 0) + prices->repeat_lengths[position_state][length];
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
static inline Match relax_repeats(const LzmaParser *parser, LzmaCursor *cursor, unsigned kind) {
        const LzmaModel *model = &parser->coder.model;
        const LzmaHistory *history = &cursor->nodes[kind].history;
        const LzmaPrices *prices = &parser->prices;
        const uint8_t *here = cursor->here;
        const PathEdge *lengths = prices->repeat_lengths[cursor->position_state];
        Probability is_long = model->is_long_repeat[history->state][cursor->position_state];
        Match longest = { .length = 1 };

        if (cursor->position == 0)
                return longest;

        if (*here == *(here - history->repeats[0])) {
                int32_t price = match_price(prices, model, history->state, cursor->position_state, 0) +
                                bit_price(prices, is_long, 0) + SHORT_MATCH_PENALTY;
                PathEdge edge = edge_from(cursor, kind, price, history->repeats[0]) + PATH_EDGE(0, 1, 0);

                cursor->edges[1] = MIN(cursor->edges[1], edge);
        }

#pragma GCC unroll 4
        for (unsigned i = 0; i < LZMA_REPEATS; i++) {
                uint32_t distance = history->repeats[i];

                if (peek_le16(here) != peek_le16(here - distance))
                        continue;

                uint32_t length = common_length(here, here - distance, cursor->limit);
                if (length <= longest.length)
                        continue;

                int32_t price = match_price(prices, model, history->state, cursor->position_state, i) +
                                (i == 0 ? bit_price(prices, is_long, 1) : 0) + REPEAT_PENALTY;
                PathEdge base = edge_from(cursor, kind, price, distance);

                edges_relax(cursor->edges, lengths, base, longest.length + 1, length);
                longest = (Match){ length, distance };
                try_compound(parser, cursor, base + lengths[length], longest);
        }
        return longest;
}

static inline void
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

/* Searches for matches longer than the longest repeat. Returns the longest of all. */
static inline Match relax_new_matches(const LzmaParser *parser, LzmaCursor *cursor, Match longest) {
        PathEdge base = UINT64_MAX;
        Match matches[MATCHES_MAX + 1];
        size_t n = 0;
        uint32_t known = MAX(longest.length, parser->effort.chance_length);

        if (known < LZMA_LENGTH_MIN && cursor->limit >= LZMA_LENGTH_MIN) {
                matches[0] = (Match){ LZMA_LENGTH_MIN,
                                      match_finder_pair(&parser->finder, cursor->position, PAIR_WINDOW) };
                n = matches[0].distance != 0;
        }
        n += match_finder_search(&parser->finder, cursor->position, known, cursor->limit,
                                 parser->effort.depth, matches + n);
        if (n == 0)
                return longest;

        for (unsigned kind = 0; kind < _NODE_MAX; kind++) {
                int32_t price =
                        match_price(&parser->prices, &parser->coder.model, cursor->nodes[kind].history.state,
                                    cursor->position_state, LZMA_REPEATS);
                base = MIN(base, edge_from(cursor, kind, price, 0));
        }

        for (size_t i = 0; i < n; i++) {
                PathEdge penalty =
                        matches[i].length == LZMA_LENGTH_MIN ? PATH_EDGE(SHORT_MATCH_PENALTY, 0, 0) : 0;

                relax_match(parser, cursor, base + penalty, longest.length + 1, matches[i]);
                longest = matches[i];
        }
        return longest;
}

static inline void
relax_literal(const LzmaParser *parser, const LzmaNode *from, uint32_t position, LzmaNode *to) {
        int32_t cost = from->cost + literal_price(&parser->prices, &parser->coder, &from->history, position);

        if (cost < to->cost) {
                *to = *from;
                to->cost = cost;
                to->history.state = lzma_state_after_literal(from->history.state);
        }
}

/* Relaxes every edge that starts at a position, whose cheaper node has `cost`. Returns the longest match. */
static inline Match relax_position(LzmaParser *parser, LzmaCursor *cursor, int32_t at, int32_t cost) {
        LzmaNode *nodes = parser->nodes[at];
        Match longest = { .length = 1 };

        for (unsigned kind = 0; kind < _NODE_MAX; kind++) {
                if (nodes[kind].cost > cost + NODE_MARGIN)
                        continue;

                relax_literal(parser, &nodes[kind], cursor->position, &parser->nodes[at + 1][NODE_LITERAL]);
                Match repeat = relax_repeats(parser, cursor, kind);
                if (repeat.length > longest.length && nodes[kind].cost == cost)
                        longest = repeat;
        }
        return relax_new_matches(parser, cursor, longest);
}

/* Works out the history that the cheapest edge into `at` leaves. */
static inline void complete_match_node(LzmaParser *parser, int32_t at) {
        LzmaNode *node = &parser->nodes[at][NODE_MATCH];
        PathEdge edge = parser->edges[at];

        node->cost = edge_cost(edge);
        node->last_match = at;
        if (node->cost >= COST_UNREACHED)
                return;

        node->history = lzma_history_after_match(&node_before(parser, at)->history, edge_match(edge));
        if (edge & COMPOUND) {
                node->history.state = lzma_state_after_literal(node->history.state);
                node->history = lzma_history_after_match(&node->history, edge_match(edge));
        }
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
                lzma_coder_put_literal(coder);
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

        unsigned cheaper = nodes[NODE_MATCH].cost <= nodes[NODE_LITERAL].cost ? NODE_MATCH : NODE_LITERAL;
        for (int32_t at = nodes[cheaper].last_match; at > 0; at = node_before(parser, at)->last_match)
                ends[n++] = at;

        while (n-- > 0) {
                Match match = edge_match(parser->edges[ends[n]]);

                for (; written + match.length < ends[n]; written++)
                        lzma_coder_put_literal(&parser->coder);
                write_edge(&parser->coder, parser->edges[ends[n]]);
                written = ends[n];
        }
        for (; written < end; written++)
                lzma_coder_put_literal(&parser->coder);
}

static void parse_segment(LzmaParser *parser, uint32_t size) {
        uint32_t base = parser->coder.position;
        int32_t last = MIN(size - base, LZMA_SEGMENT_MAX), furthest = 0, at;
        PathEdge *edges = parser->edges;
        Match longest = {};

        parser->nodes[0][NODE_MATCH] = (LzmaNode){ .cost = COST_UNREACHED };
        parser->nodes[0][NODE_LITERAL] = (LzmaNode){ .history = parser->coder.history };

        for (at = 0; at < last && (at < SEGMENT_MIN || at < furthest); at++) {
                int32_t cost = MIN(edge_cost(edges[at]), parser->nodes[at][NODE_LITERAL].cost);
                int32_t next = edge_cost(edges[at + 1]);

                parser->nodes[at + 1][NODE_LITERAL].cost = COST_UNREACHED;
                if (next <= cost + parser->effort.skip_margin)
                        continue;

                LzmaCursor cursor = {
                        .here = parser->finder.data + base + at,
                        .position = base + at,
                        .limit = MIN(size - base - at, LZMA_LENGTH_MAX),
                        .position_state = lzma_position_state(&parser->coder, base + at),
                        .edges = edges + at,
                        .nodes = parser->nodes[at],
                };
                complete_match_node(parser, at);
                longest = relax_position(parser, &cursor, at, cost);
                if (longest.length >= NICE_LENGTH)
                        break;
                furthest = MAX(furthest, at + (int32_t) MAX(longest.length, cursor.furthest));
        }

        complete_match_node(parser, at);
        write_path(parser, at);
        if (longest.length >= NICE_LENGTH)
                lzma_coder_put_match(&parser->coder, longest);
        edges_clear(edges, at + LZMA_LENGTH_MAX + 1);
}

void lzma_parse(LzmaParser *parser, uint32_t size, ParseEffort effort) {
        LzmaCoder *coder = &parser->coder;
        const uint8_t *due = NULL;
        uint32_t stride_due = SEGMENT_MIN;

        parser->effort = effort;
        edges_clear(parser->edges, ELEMENTSOF(parser->edges));
        while (coder->position < size && !coder->overflowed) {
                if (coder->position >= stride_due) {
                        if (lzma_write_stride(coder, &parser->finder, size))
                                continue;
                        stride_due = coder->position + MIN(coder->position, STRIDE_INTERVAL);
                }

                /* The model moves with the symbols written, so updates are timed by the output and not by
                 * the input. */
                if (!due || coder->range.next >= due) {
                        lzma_prices_update(&parser->prices, coder);
                        due = coder->range.next + PRICE_UPDATE_BYTES;
                }
                parse_segment(parser, size);
        }
}
