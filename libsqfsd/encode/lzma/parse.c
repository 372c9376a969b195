/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The block is taken in segments. After each, its best path goes to the coder, whose model then
 * price the next. */

#include "encode/lzma/parse.h"

#define SEGMENT_MIN 128
#define LENGTH_TAKEN 128     /* a match this long is taken without asking */
#define PAIR_WINDOW 256      /* further off, two literals are cheaper */
#define WAY_MARGIN (6 * BIT) /* the dearer way to a position is followed if it is this close */
#define RENEWAL_BYTES 96

/* Prices say nothing of how a symbol dulls the model for those to come. These do, for the least of
 * them. */
#define SHORT_MATCH_PENALTY (BIT / 2)
#define REPEAT_PENALTY (5 * BIT / 8)

/* Marks an arrival whose match follows a literal. */
#define AFTER_LITERAL ARRIVAL(0, ARRIVAL_LENGTH_MAX + 1, 0)

/* Marks one that stands for three symbols: a match as long as it can be, a literal, and a repeat of the same
 * distance. Taken a symbol at a time, such a path would lose to a cheaper start before it could pay off. */
#define RESUMED ARRIVAL(0, 2 * (ARRIVAL_LENGTH_MAX + 1), 0)

typedef struct Spot {
        const uint8_t *here;
        uint32_t position, limit, position_state;
        Arrival *arrivals;
        const LzmaWay *ways;
        uint32_t reach; /* the length of the longest offer */
} Spot;

static inline Arrival departure(const Spot *spot, unsigned way, int32_t price, uint32_t distance) {
        return ARRIVAL(spot->ways[way].cost + price, 0, distance) | (way == WAY_LITERAL ? AFTER_LITERAL : 0);
}

static inline const LzmaWay *way_before(const LzmaParser *parser, int32_t at) {
        Arrival arrival = parser->arrivals[at];

        return &parser->ways[at - arrival_match(arrival).length]
                            [arrival & AFTER_LITERAL ? WAY_LITERAL : WAY_MATCH];
}

static void offer_resumption(const LzmaParser *parser, Spot *spot, Arrival arrival, Match match) {
        const LzmaCoder *coder = &parser->coder;
        const LzmaPrices *prices = &parser->prices;
        uint32_t start = match.length + 1,
                 position_state = lzma_position_state(coder, spot->position + start);
        uint32_t length =
                common_length(spot->here + start, spot->here + start - match.distance, spot->limit - start);
        LzmaHistory history = lzma_history_after_match(
                &spot->ways[arrival & AFTER_LITERAL ? WAY_LITERAL : WAY_MATCH].history, match);
        unsigned state = lzma_state_after_literal(history.state);
        int32_t price = literal_price(prices, coder, &history, spot->position + match.length) +
                        match_price(prices, &coder->model, state, position_state, 0) +
                        bit_price(prices, coder->model.is_long_repeat[state][position_state], 1) +
                        REPEAT_PENALTY;

        arrival += RESUMED + ARRIVAL(price, 1, 0) + prices->repeat_lengths[position_state][length];
        spot->arrivals[start + length] = MIN(spot->arrivals[start + length], arrival);
        spot->reach = MAX(spot->reach, start + length);
}

/* Follows up a match, which `arrival` ends, if its distance serves again after one literal. */
static inline void try_resuming(const LzmaParser *parser, Spot *spot, Arrival arrival, Match match) {
        const uint8_t *next = spot->here + match.length + 1;

        if (peek_le16(next) == peek_le16(next - match.distance) &&
            next[-1] != *(next - 1 - match.distance) && match.length + 1 + LZMA_LENGTH_MIN <= spot->limit)
                offer_resumption(parser, spot, arrival, match);
}

static inline Match offer_repeats(const LzmaParser *parser, Spot *spot, unsigned way) {
        const LzmaModel *model = &parser->coder.model;
        const LzmaHistory *history = &spot->ways[way].history;
        const LzmaPrices *prices = &parser->prices;
        const uint8_t *here = spot->here;
        const Arrival *lengths = prices->repeat_lengths[spot->position_state];
        Probability is_long = model->is_long_repeat[history->state][spot->position_state];
        Match longest = { .length = 1 };

        if (spot->position == 0)
                return longest;

        if (*here == *(here - history->repeats[0])) {
                int32_t price = match_price(prices, model, history->state, spot->position_state, 0) +
                                bit_price(prices, is_long, 0) + SHORT_MATCH_PENALTY;
                Arrival arrival = departure(spot, way, price, history->repeats[0]) + ARRIVAL(0, 1, 0);

                spot->arrivals[1] = MIN(spot->arrivals[1], arrival);
        }

#pragma GCC unroll 4
        for (unsigned i = 0; i < LZMA_REPEATS; i++) {
                uint32_t distance = history->repeats[i];

                if (peek_le16(here) != peek_le16(here - distance))
                        continue;

                uint32_t length = common_length(here, here - distance, spot->limit);
                if (length <= longest.length)
                        continue;

                int32_t price = match_price(prices, model, history->state, spot->position_state, i) +
                                (i == 0 ? bit_price(prices, is_long, 1) : 0) + REPEAT_PENALTY;
                Arrival base = departure(spot, way, price, distance);

                arrivals_offer(spot->arrivals, lengths, base, longest.length + 1, length);
                longest = (Match){ length, distance };
                try_resuming(parser, spot, base + lengths[length], longest);
        }
        return longest;
}

static inline void
offer_match(const LzmaParser *parser, Spot *spot, Arrival base, uint32_t shortest, Match match) {
        const LzmaPrices *prices = &parser->prices;
        const Arrival *lengths = prices->match_lengths[spot->position_state];
        unsigned slot = lzma_slot(match.distance - 1);
        Arrival arrival = 0;

        base += ARRIVAL(footer_price(prices, match.distance - 1), 0, match.distance);
        for (uint32_t length = shortest; length <= match.length; length++) {
                arrival = base + lengths[length] +
                          ARRIVAL(prices->slots[lzma_slot_context(length)][slot], 0, 0);
                spot->arrivals[length] = MIN(spot->arrivals[length], arrival);
        }
        try_resuming(parser, spot, arrival, match);
}

/* Offers the matches that outdo the longest repeat, and returns the longest of all. */
static inline Match offer_new_distances(const LzmaParser *parser, Spot *spot, Match longest) {
        Arrival base = UINT64_MAX;
        Match matches[MATCHES_MAX + 1];
        size_t n = 0;

        if (longest.length < LZMA_LENGTH_MIN && spot->limit >= LZMA_LENGTH_MIN) {
                matches[0] = (Match){ LZMA_LENGTH_MIN,
                                      match_finder_pair(&parser->finder, spot->position, PAIR_WINDOW) };
                n = matches[0].distance != 0;
        }
        n += match_finder_search(&parser->finder, spot->position, longest.length, spot->limit,
                                 parser->effort.depth, matches + n);
        if (n == 0)
                return longest;

        for (unsigned way = 0; way < _WAY_MAX; way++) {
                int32_t price =
                        match_price(&parser->prices, &parser->coder.model, spot->ways[way].history.state,
                                    spot->position_state, LZMA_REPEATS);
                base = MIN(base, departure(spot, way, price, 0));
        }

        for (size_t i = 0; i < n; i++) {
                offer_match(parser, spot,
                            base + (matches[i].length == LZMA_LENGTH_MIN ? ARRIVAL(SHORT_MATCH_PENALTY, 0, 0)
                                                                         : 0),
                            longest.length + 1, matches[i]);
                longest = matches[i];
        }
        return longest;
}

static inline void
offer_literal(const LzmaParser *parser, const LzmaWay *from, uint32_t position, LzmaWay *to) {
        int32_t cost = from->cost + literal_price(&parser->prices, &parser->coder, &from->history, position);

        if (cost < to->cost) {
                *to = *from;
                to->cost = cost;
                to->history.state = lzma_state_after_literal(from->history.state);
        }
}

/* Tries all that may start at a position, and returns the longest match. */
static inline Match visit(LzmaParser *parser, Spot *spot, int32_t at, int32_t cost) {
        LzmaWay *ways = parser->ways[at];
        Match longest = { .length = 1 };

        for (unsigned way = 0; way < _WAY_MAX; way++) {
                if (ways[way].cost > cost + WAY_MARGIN)
                        continue;

                offer_literal(parser, &ways[way], spot->position, &parser->ways[at + 1][WAY_LITERAL]);
                Match repeat = offer_repeats(parser, spot, way);
                if (repeat.length > longest.length && ways[way].cost == cost)
                        longest = repeat;
        }
        return offer_new_distances(parser, spot, longest);
}

static inline void settle_arrival(LzmaParser *parser, int32_t at) {
        LzmaWay *way = &parser->ways[at][WAY_MATCH];
        Arrival arrival = parser->arrivals[at];

        way->cost = arrival_cost(arrival);
        way->last_match = at;
        if (way->cost >= COST_UNREACHED)
                return;

        way->history = lzma_history_after_match(&way_before(parser, at)->history, arrival_match(arrival));
        if (arrival & RESUMED) {
                way->history.state = lzma_state_after_literal(way->history.state);
                way->history = lzma_history_after_match(&way->history, arrival_match(arrival));
        }
}

static void write_arrival(LzmaCoder *coder, Arrival arrival) {
        Match match = arrival_match(arrival);

        /* A coder that has overflowed stands still, and so not where the match starts. */
        if (coder->overflowed)
                return;

        if (arrival & RESUMED) {
                const uint8_t *here = coder->data + coder->position;
                uint32_t length = common_length(here, here - match.distance, match.length);

                lzma_coder_put_match(coder, (Match){ length, match.distance });
                lzma_coder_put_literal(coder);
                match.length -= length + 1;
        }
        lzma_coder_put_match(coder, match);
}

static void write_path(LzmaParser *parser, int32_t end) {
        const LzmaWay *ways = parser->ways[end];
        uint16_t ends[LZMA_SEGMENT_MAX];
        int32_t written = 0;
        size_t n = 0;

        for (int32_t at = ways[ways[WAY_MATCH].cost <= ways[WAY_LITERAL].cost ? WAY_MATCH : WAY_LITERAL]
                                  .last_match;
             at > 0; at = way_before(parser, at)->last_match)
                ends[n++] = at;

        while (n-- > 0) {
                Match match = arrival_match(parser->arrivals[ends[n]]);

                for (; written + match.length < ends[n]; written++)
                        lzma_coder_put_literal(&parser->coder);
                write_arrival(&parser->coder, parser->arrivals[ends[n]]);
                written = ends[n];
        }
        for (; written < end; written++)
                lzma_coder_put_literal(&parser->coder);
}

static void parse_segment(LzmaParser *parser, uint32_t size) {
        uint32_t base = parser->coder.position;
        int32_t last = MIN(size - base, LZMA_SEGMENT_MAX), reach = 0, at;
        Arrival *arrivals = parser->arrivals;
        Match longest = {};

        parser->ways[0][WAY_MATCH] = (LzmaWay){ .cost = COST_UNREACHED };
        parser->ways[0][WAY_LITERAL] = (LzmaWay){ .history = parser->coder.history };

        for (at = 0; at < last && (at < SEGMENT_MIN || at < reach); at++) {
                int32_t cost = MIN(arrival_cost(arrivals[at]), parser->ways[at][WAY_LITERAL].cost);
                int32_t next = arrival_cost(arrivals[at + 1]);

                parser->ways[at + 1][WAY_LITERAL].cost = COST_UNREACHED;
                if (next <= cost + parser->effort.skip_margin)
                        continue;

                Spot spot = {
                        .here = parser->finder.data + base + at,
                        .position = base + at,
                        .limit = MIN(size - base - at, LZMA_LENGTH_MAX),
                        .position_state = lzma_position_state(&parser->coder, base + at),
                        .arrivals = arrivals + at,
                        .ways = parser->ways[at],
                };
                settle_arrival(parser, at);
                longest = visit(parser, &spot, at, cost);
                if (longest.length >= LENGTH_TAKEN)
                        break;
                reach = MAX(reach, at + (int32_t) MAX(longest.length, spot.reach));
        }

        settle_arrival(parser, at);
        write_path(parser, at);
        if (longest.length >= LENGTH_TAKEN)
                lzma_coder_put_match(&parser->coder, longest);
        arrivals_clear(arrivals, at + LZMA_LENGTH_MAX + 1);
}

void lzma_parse(LzmaParser *parser, uint32_t size, Effort effort) {
        LzmaCoder *coder = &parser->coder;
        const uint8_t *due = NULL;

        parser->effort = effort;
        arrivals_clear(parser->arrivals, ELEMENTSOF(parser->arrivals));
        while (coder->position < size && !coder->overflowed) {
                /* The model move with the symbols written, not with the bytes that they stand for.
                 */
                if (!due || coder->range.next >= due) {
                        lzma_prices_renew(&parser->prices, coder);
                        due = coder->range.next + RENEWAL_BYTES;
                }
                parse_segment(parser, size);
        }
}
