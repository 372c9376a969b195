/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The parser for lz4's high compression. encode/reach.h explains the method and its terms.
 *
 * A match's price does not depend on its distance. So only the longest match at a position matters, and only
 * if it ends beyond every match found before, which all started at a lower cost. The search is told so, and
 * mostly ends at its first link. */

#include "encode/backend.h"
#include "encode/lz4/format.h"
#include "encode/reach.h"

#define MATCH_PRICE 3 /* the token and the distance */
#define RUN_FREE_MAX (TOKEN_LENGTH_MAX - 1)
#define MATCH_FREE_MAX (MATCH_MIN + TOKEN_LENGTH_MAX - 1)

/* Tuned, in steps of one search. 256 makes blocks 0.002% larger, and 4096 only 0.0002% smaller. */
#define DEPTH 1024

/* Tuned. A step may compare as many bytes as the match to beat has, so a long one gets fewer steps. That
 * saves a tenth of the time on a root, and a third on a sparse bitmap, which gets 1.6% larger. */
#define COMPARED_MAX 32768

typedef struct OptimalLz4 {
        ReachParser parser;
        int32_t covered; /* the furthest end of a match so far */
} OptimalLz4;

static uint64_t memory(const CodecSettings *settings) {
        return sizeof(OptimalLz4) + reach_parser_memory(largest_input(settings), MATCH_MIN);
}

static void destroy(void *state) {
        OptimalLz4 *encoder = state;

        reach_parser_done(&encoder->parser);
        free(encoder);
}

static void *create(const CodecSettings *settings) {
        OptimalLz4 *encoder = calloc(1, sizeof(*encoder));

        if (!encoder)
                return NULL;
        if (reach_parser_init(&encoder->parser, largest_input(settings), MATCH_MIN, DISTANCE_MAX) < 0) {
                destroy(encoder);
                return NULL;
        }
        return encoder;
}

/* Relaxes the edges of the longest match after `run`. Returns false if none passes those found before. */
_always_inline_ bool search(OptimalLz4 *encoder, int32_t size, uint32_t cost, ReachRun run) {
        int32_t at = reach_position(run), depth = DEPTH;
        if (at > size - END_NO_MATCH)
                return false;

        Match longest = { .length = MAX(encoder->covered - at, MATCH_MIN - 1) };
        for (uint32_t limit = size - END_LITERALS - at; longest.length < limit;) {
                depth = MIN(depth, (int32_t) (COMPARED_MAX / longest.length) + 1);
                Match match =
                        match_finder_longer(&encoder->parser.finder, at, longest.length, limit, &depth);
                if (match.length == 0)
                        break;
                longest = match;
        }
        if (longest.distance == 0)
                return false;

        encoder->parser.steps[cost].run = run;
        encoder->covered = at + longest.length;
        reach_relax_lengths(encoder->parser.steps + cost + MATCH_PRICE,
                            reach_edge(at, cost, longest.distance), MATCH_FREE_MAX, longest.length);
        return true;
}

/* For a path that ends in a match, one of the same cost that ends at `target`, or else close to it. */
static inline ReachRun back_off(const ReachStep *steps, uint32_t cost, int32_t target) {
        ReachRun before = run_before_match(steps, cost);

        if (target - reach_position(before) >= MATCH_MIN)
                return REACH(target) | cost;

        /* Too little is left of the match, so its three bytes go to literals. */
        return run_spend_byte(run_spend_byte(run_spend_byte(before)));
}

/* Returns false if the block does not shrink. */
static bool parse(OptimalLz4 *encoder, int32_t size, ReachRun *ret) {
        ReachStep *steps = encoder->parser.steps;
        ReachRun run = RUN_SLACK(RUN_FREE_MAX);
        size_t ahead = reach_lookahead(size);
        int32_t searched = 0;

        encoder->covered = 0;
        memset(steps, 0, (ahead + 2) * sizeof(*steps));

        /* The last sequence has a token too. */
        for (int32_t cost = 1; cost + 1 < size; cost++) {
                steps[cost + ahead].edge = 0;
                run = MAX(run_spend_byte(run), run_after(steps[cost].edge, cost) + RUN_SLACK(RUN_FREE_MAX));

                int32_t at = reach_position(run);
                if (at == size) {
                        *ret = run;
                        return true;
                }
                if (at == searched)
                        continue;
                searched = at;

                if (!search(encoder, size, cost, run) && run_start_cost(run) == (uint32_t) cost)
                        (void) search(encoder, size, cost,
                                      back_off(steps, cost, MIN(at - 1, size - END_NO_MATCH)));
        }
        return false;
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        OptimalLz4 *encoder = state;
        PlacedMatch *end = encoder->parser.matches + size / MATCH_MIN;
        uint8_t *next = output;
        size_t written = 0;
        ReachRun last;

        match_finder_load(&encoder->parser.finder, input, size);
        if (!parse(encoder, size, &last))
                return 0;

        for (PlacedMatch *m = reach_trace(encoder->parser.steps, last, end); m < end; m++) {
                next = put_sequence(next, input + written, m->start - written, m->match.distance,
                                    m->match.length);
                written = m->start + m->match.length;
        }
        return put_sequence(next, input + written, size - written, 0, 0) - output;
}

const EncoderBackend VARIANT(optimal_lz4_encoder) = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
