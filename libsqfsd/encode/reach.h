/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Parsing by cost, for lz4 and LZO. path.h has the terms.
 *
 * Problem. path.h visits every position, and relaxes an edge for every length of every match. These two
 * formats have no entropy stage, so their prices are a few whole bytes, and most of those edges tie.
 *
 * Method. Turn the question around. Instead of the least cost of each position, find the *reach* of each
 * cost: the furthest position that so many bytes of output can stand for. What starts before the reach is
 * next to never better than what starts at it, since the rest of a match is a match too. So a parser makes
 * one step for each byte of output, and one search, at the reach. A match gives one edge for each price that
 * it can have, as long as that price allows.
 *
 * A *run* of literals has a header, which grows by a byte at certain lengths. A run's *slack* is the number
 * of literals that it can take until then. Of two runs at one cost, the one that reaches further is at least
 * as good, since the other can save one byte of header at most. If they tie, more slack is better.
 *
 * One thing is lost so: the rest of a match may be too short to be one. Literals then cost the same, but use
 * up slack. So where nothing starts at the end of a match, a parser may *back off*, and search before it.
 *
 * Invariants:
 *  - Every match has a price of 2 or more, so the edge of a cost is final before its step.
 *  - An edge or a run may be priced too high but never too low, so the output is no longer than the cost. */

#include <stdlib.h>

#include "encode/match-finder.h"

/* Each of these has its position in bits 63-40, so MAX() picks the one that reaches further.
 *
 * A path that ends in a run, which may be empty:
 *     bits 39-32   the slack
 *     bits 31-0    the cost at which the run starts, and the match before it ends */
typedef int64_t ReachRun;

/* The last match of a path, or 0 for none:
 *     bits 39-16   the cost at which it starts
 *     bits 15-0    its distance */
typedef int64_t ReachEdge;

#define REACH(position) ((int64_t) (position) * (INT64_C(1) << 40))
#define RUN_SLACK(slack) ((int64_t) (slack) << 32)

static inline int32_t reach_position(int64_t run_or_edge) {
        return run_or_edge >> 40;
}

static inline uint32_t run_start_cost(ReachRun run) {
        return (uint32_t) run;
}

static inline ReachEdge reach_edge(int32_t end, uint32_t start_cost, uint32_t distance) {
        return REACH(end) | (int64_t) start_cost << 16 | distance;
}

static inline uint32_t edge_start_cost(ReachEdge edge) {
        return edge >> 16 & 0xffffff;
}

/* The empty run after an edge, without slack. */
static inline ReachRun run_after(ReachEdge edge, uint32_t cost) {
        return REACH(reach_position(edge)) | cost;
}

/* Spends a byte on a run. With slack, the sum carries: one position more, and one literal less of slack.
 * Without, the byte goes to the header, and buys a slack of 255, as in both formats. */
static inline ReachRun run_spend_byte(ReachRun run) {
        return run + RUN_SLACK(255);
}

/* What a parser records, by cost. The table is not cleared between blocks: each step clears the edge that
 * lies reach_lookahead() ahead, which no match has reached yet. */
typedef struct ReachStep {
        ReachEdge edge; /* the furthest path that ends in a match */
        ReachRun run;   /* the path that matches start from; set only where a search was made */
} ReachStep;

static inline void reach_relax(ReachStep *step, ReachEdge edge) {
        step->edge = MAX(step->edge, edge);
}

/* Gives a match an edge at each of its prices. `step` is that of the first, which holds up to `length`
 * bytes. Each further byte of output holds 255 more. `start` is the edge with a length of 0. */
static inline void reach_relax_lengths(ReachStep *step, ReachEdge start, uint32_t length, uint32_t longest) {
        reach_relax(step++, start + REACH(MIN(length, longest)));

        /* Where the first edge is the whole match, the second does no harm, and saves a branch. */
        do {
                length += 255;
                reach_relax(step++, start + REACH(MIN(length, longest)));
        } while (length < longest);
}

/* The path up to the match that ends at a cost. */
static inline ReachRun run_before_match(const ReachStep *steps, uint32_t cost) {
        return steps[edge_start_cost(steps[cost].edge)].run;
}

/* No edge leads more steps ahead than this. */
static inline size_t reach_lookahead(size_t size) {
        return size / 255 + 8;
}

/* A parse ends before its cost is the block's size. */
static inline size_t reach_steps_needed(size_t size) {
        return size + reach_lookahead(size);
}

/* A match of the chosen path. */
typedef struct PlacedMatch {
        int32_t start;
        Match match;
} PlacedMatch;

typedef struct ReachParser {
        MatchFinder finder;
        ReachStep *steps;
        PlacedMatch *matches; /* for reach_trace() */
} ReachParser;

/* `shortest` is the format's shortest match. */
static inline uint64_t reach_parser_memory(size_t size, size_t shortest) {
        return match_finder_memory(size, shortest == 2) + reach_steps_needed(size) * sizeof(ReachStep) +
               size / shortest * sizeof(PlacedMatch);
}

/* Also after a failure, reach_parser_done() must follow. */
static inline int reach_parser_init(ReachParser *parser, size_t size, size_t shortest, uint32_t window) {
        *parser = (ReachParser){
                .steps = calloc(reach_steps_needed(size), sizeof(ReachStep)),
                .matches = calloc(size / shortest, sizeof(PlacedMatch)),
        };
        if (!parser->steps || !parser->matches)
                return -ENOMEM;
        return match_finder_init(&parser->finder, size, window, shortest == 2);
}

static inline void reach_parser_done(ReachParser *parser) {
        match_finder_done(&parser->finder);
        free(parser->steps);
        free(parser->matches);
}

/* Follows a path back from its last run, and lists its matches in order, so that the list ends at `end`.
 * Returns where it starts. */
static inline PlacedMatch *reach_trace(const ReachStep *steps, ReachRun run, PlacedMatch *end) {
        while (run_start_cost(run) > 0) {
                ReachEdge edge = steps[run_start_cost(run)].edge;
                int32_t match_end = reach_position(MIN(edge, run)); /* the run is shorter if it backed off */

                run = run_before_match(steps, run_start_cost(run));
                *--end = (PlacedMatch){ reach_position(run),
                                        { match_end - reach_position(run), edge & 0xffff } };
        }
        return end;
}
