/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The parser for blocks that are made of a few words, like bitmaps and runs of pixels.
 *
 * There the long matches lie deep in crowded hash chains, and with only the nearest candidates a block is up
 * to 20% larger than zlib's. search.h finds them, but at too high a cost to ask at every position. So the
 * parse is *lazy*: it takes a match unless, by their prices, the next position has a better one. */

#include "encode/gzip/lazy.h"

/* All tuned. */
#define BATCH_TOKENS 1024
#define SURE_LENGTH 8   /* a longer match is taken without a look at prices */
#define SURE_DISTANCE 8 /* and so is one this near, or it could never become common and cheap */

static_assert(BATCH_TOKENS <= BATCH_TOKENS_MAX, "the caller has room for no more");

static inline int match_price(const DeflatePrices *prices, Match match) {
        return prices->by_length[match.length] + prices->by_symbol[distance_symbol(match.distance)];
}

static inline bool beats_literals(const DeflatePrices *prices, const uint8_t *here, Match match) {
        if (match.length == 0)
                return false;
        if (match.length > SURE_LENGTH || match.distance <= SURE_DISTANCE)
                return true;

        int price = prices->by_symbol[here[0]] + prices->by_symbol[here[1]] + prices->by_symbol[here[2]];
        for (uint32_t i = DEFLATE_LENGTH_MIN; i < match.length; i++)
                price += prices->by_symbol[here[i]];
        return match_price(prices, match) < price;
}

static inline bool is_worth_waiting(const DeflatePrices *prices, uint8_t literal, Match match, Match next) {
        return next.length > 0 &&
               prices->by_symbol[literal] + match_price(prices, next) <
                       match_price(prices, match) + (int) (next.length + 1 - match.length) * PRICE_OF_BYTE;
}

DeflateSection deflate_parse_lazily(const WindowFinder *finder,
                                    const DeflatePrices *prices,
                                    uint32_t start,
                                    DeflateToken *tokens) {
        const uint8_t *data = finder->data;
        DeflateSection batch = { .bytes = data + start, .tokens = tokens };
        uint32_t position = start, n = 0;
        Match match = {}; /* at `position`, if the step before has found it */

        while (position < finder->size && n < BATCH_TOKENS) {
                Match next = {};

                if (match.length == 0) {
                        match = window_finder_find(finder, position);
                        if (!beats_literals(prices, data + position, match))
                                goto literal;
                }

                /* Within a long repeat the next match always reaches further, and waiting would not end. */
                if (match.length < DEFLATE_LENGTH_MAX)
                        next = window_finder_improve(finder, position + 1, MAX(match.length - 1, 3U), next);
                if (!is_worth_waiting(prices, data[position], match, next)) {
                        batch.counts.of[length_symbol(match.length)]++;
                        batch.counts.of[distance_symbol(match.distance)]++;
                        tokens[n++] = match_token(match.length, match.distance);
                        position += match.length;
                        match = (Match){};
                        continue;
                }
        literal:
                batch.counts.of[data[position]]++;
                tokens[n++] = literal_token(data[position++]);
                match = next;
        }

        batch.size = position - start;
        batch.n_tokens = n;
        return batch;
}
