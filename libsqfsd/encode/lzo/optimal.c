/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The optimal parser for LZO1X, and its writer. encode/reach.h explains the method and its terms.
 *
 * A match has one of four forms, here by the library's names:
 *
 *     form   bytes       length      distance
 *     M1     2           2           to 1 KiB, and only after 1 to 3 literals
 *     M1     2           3           2 to 3 KiB, and only after 4 literals or more
 *     M2     2           3 to 8      to 2 KiB
 *     M3     3 or more   3 or more   to 16 KiB
 *     M4     3 or more   3 or more   16 to 48 KiB
 *
 * The header of a run of literals takes nothing for up to 3, one byte for up to 18, and two or more beyond.
 * So beside the last match, parse() keeps two paths: the furthest that ends in a *free* run, which has no
 * header, and the furthest that ends in a *long* one. An M1 edge is valid only after the run that it was
 * priced with, and reach_trace() gives it that very run. */

#include "encode/backend.h"
#include "encode/reach.h"

/* Format. A length past a form's maximum takes more bytes. A mark is the form's bit in its first byte. */
#define M1_PAIR_LENGTH 2
#define M1_PAIR_DISTANCE_MAX 0x400
#define M1_TRIPLE_DISTANCE_MAX 0xc00
#define M2_DISTANCE_MAX 0x800
#define M2_LENGTH_MAX 8
#define M3_DISTANCE_MAX 0x4000
#define M3_LENGTH_MAX 33
#define M3_MARK 32
#define M4_DISTANCE_MAX 0xbfff
#define M4_LENGTH_MAX 9
#define M4_MARK 16

/* Format. A short run is counted in two spare bits of the match before it, and a longer one in bytes of its
 * own. The run that opens the stream has a header of one byte up to a greater length. */
#define RUN_FREE_MAX 3
#define RUN_ONE_BYTE_MAX 18
#define RUN_FIRST_MAX 238
#define RUN_FIRST_MARK 17

#define END_MARKER_SIZE 3

/* Tuned. After a run of this length, a position gets only a quick look; see may_end_long_run(). */
#define RUN_NOISE_MIN 32

/* Tuned. A search gets this many steps, and before each match that it looks for, one more for each byte of
 * the length to beat. Long matches lie deeper in the chains, and fewer searches are made for them. */
#define DEPTH_USUAL 2
#define DEPTH_THOROUGH 4096
#define DEPTH_GAIN_MAX 256U

typedef struct OptimalLzo {
        ReachParser parser;
        bool thorough; /* for the small preset, which gains 0.4% */
} OptimalLzo;

static uint64_t memory(const CodecSettings *settings) {
        return sizeof(OptimalLzo) + reach_parser_memory(largest_input(settings), M1_PAIR_LENGTH);
}

static void destroy(void *state) {
        OptimalLzo *encoder = state;

        reach_parser_done(&encoder->parser);
        free(encoder);
}

static void *create(const CodecSettings *settings) {
        OptimalLzo *encoder = calloc(1, sizeof(*encoder));

        if (!encoder)
                return NULL;
        if (reach_parser_init(&encoder->parser, largest_input(settings), M1_PAIR_LENGTH, M4_DISTANCE_MAX) <
            0) {
                destroy(encoder);
                return NULL;
        }
        encoder->thorough = settings->preset == PRESET_SMALL;
        encoder->parser.finder.tagged = !encoder->thorough;
        return encoder;
}

/* A mask, since the compiler would make a branch that is hard to predict. */
static inline ReachEdge edge_if(bool valid, ReachEdge edge) {
        return edge & -(int64_t) valid;
}

/* `start` is an edge of no length from the step. Up to `two_byte_distance_max`, M2 or M1 is valid. */
_always_inline_ void
relax_match(ReachStep *step, ReachEdge start, Match match, uint32_t two_byte_distance_max) {
        uint32_t in_two = match.distance <= M2_DISTANCE_MAX ? M2_LENGTH_MAX : MATCH_LENGTH_MIN;
        uint32_t in_three = match.distance <= M3_DISTANCE_MAX ? M3_LENGTH_MAX : M4_LENGTH_MAX;

        start += match.distance;
        reach_relax(step + 2, edge_if(match.distance <= two_byte_distance_max,
                                      start + REACH(MIN(match.length, in_two))));
        reach_relax_lengths(step + 3, start, in_three, match.length);
}

/* Relaxes the edges of the matches that are longer than `known`. Returns a length that none passes. */
_always_inline_ uint32_t relax_matches(const MatchFinder *finder,
                                       ReachStep *step,
                                       ReachEdge start,
                                       uint32_t known,
                                       uint32_t limit,
                                       int32_t depth,
                                       uint32_t two_byte_distance_max) {
        int32_t at = reach_position(start);

        /* For three bytes, only the nearest candidate is tried. */
        int32_t candidate = finder->links3[at];
        if (known < MATCH_LENGTH_MIN && candidate >= MAX(at - M4_DISTANCE_MAX, 0)) {
                known = common_length_padded(finder->data + at, finder->data + candidate, limit);
                if (known >= MATCH_LENGTH_MIN)
                        relax_match(step, start, (Match){ known, at - candidate }, two_byte_distance_max);
        }

        known = MAX(known, MATCH_LENGTH_MIN);
        while (known < limit) {
                depth += MIN(known, DEPTH_GAIN_MAX);
                Match match = match_finder_longer(finder, at, known, limit, &depth);
                if (match.length == 0)
                        break;

                relax_match(step, start, match, two_byte_distance_max);
                known = match.length;
        }
        return known;
}

/* Has no branch. In place of a candidate that is too far back, it tries the furthest that is allowed. */
static inline void relax_pair(const MatchFinder *finder, ReachStep *step, ReachEdge start, bool allowed) {
        int32_t at = reach_position(start),
                distance = MIN(at - finder->links2[at], MIN(at, M1_PAIR_DISTANCE_MAX));

        allowed &= peek_le16(finder->data + at - distance) == peek_le16(finder->data + at);
        reach_relax(step + 2, edge_if(allowed, start + REACH(2) + distance));
}

/* Three bytes from afar save nothing, and so cannot pay for the header of another run. */
static inline bool may_end_long_run(const MatchFinder *finder, int32_t at) {
        return (finder->links3[at] >= MAX(at - M1_TRIPLE_DISTANCE_MAX, 0)) |
               (finder->links4[at] >= MAX(at - M4_DISTANCE_MAX, 0));
}

/* For a step whose path ends in a match. If no edge starts there, tries three bytes from one before. */
static void back_off(const MatchFinder *finder, ReachStep *steps, uint32_t cost, int32_t size) {
        ReachStep *step = steps + cost;
        int32_t at = reach_position(step->run) - 1;

        if (at - reach_position(run_before_match(steps, cost)) < MATCH_LENGTH_MIN)
                return;
        for (size_t price = 2; price <= 4; price++)
                if (edge_start_cost(step[price].edge) == cost)
                        return;

        step->run -= REACH(1);
        (void) relax_matches(finder, step, reach_edge(at, cost, 0), 0, MIN(size - at, MATCH_LENGTH_MIN), 0,
                             M2_DISTANCE_MAX);
}

/* The paths of one cost. */
typedef struct LzoRuns {
        ReachRun empty, free[RUN_FREE_MAX], long_run; /* `free` has 1, 2 and 3 literals */
} LzoRuns;

#define RUN_NONE (-REACH(8)) /* loses to any other, also after it has grown */

/* Goes on to the next cost, which has the path `empty`. Returns the furthest free run. */
_always_inline_ ReachRun runs_advance(LzoRuns *runs, ReachRun empty) {
        runs->long_run = MAX(run_spend_byte(runs->long_run),
                             runs->free[2] + RUN_SLACK(RUN_ONE_BYTE_MAX - RUN_FREE_MAX));
        runs->free[2] = runs->free[1] + REACH(1);
        runs->free[1] = runs->free[0] + REACH(1);
        runs->free[0] = runs->empty + REACH(1);
        runs->empty = empty;

        /* The slack only makes it win a tie, since no other run allows a pair. */
        return MAX(MAX(runs->free[0], runs->free[1]), runs->free[2]) + RUN_SLACK(255);
}

/* Returns false if the block does not shrink. */
static bool parse(OptimalLzo *encoder, int32_t size, ReachRun *ret) {
        const MatchFinder finder = encoder->parser.finder;
        ReachStep *steps = encoder->parser.steps;
        size_t ahead = reach_lookahead(size);
        int32_t depth = encoder->thorough ? DEPTH_THOROUGH : DEPTH_USUAL;
        int32_t searched = 0, covered = 0; /* no match so far ends beyond `covered` */

        /* The first run always has a header, so it is a long one, which is empty at a cost of 1. */
        LzoRuns runs = { RUN_NONE, { RUN_NONE, RUN_NONE, RUN_NONE }, RUN_SLACK(RUN_ONE_BYTE_MAX) };

        memset(steps, 0, (ahead + 2) * sizeof(*steps));

        for (int32_t cost = 2; cost + END_MARKER_SIZE < size; cost++) {
                ReachStep *step = steps + cost;

                step[ahead].edge = 0;
                ReachRun free_run = runs_advance(&runs, run_after(step->edge, cost));
                ReachRun run = MAX(MAX(runs.long_run, free_run), runs.empty);

                int32_t at = reach_position(run);
                if (at == size) {
                        *ret = run;
                        return true;
                }
                if (at == searched)
                        continue;
                searched = at;
                if (cost - run_start_cost(run) > RUN_NOISE_MIN && !may_end_long_run(&finder, at))
                        continue;
                step->run = run;

                ReachEdge start = reach_edge(at, cost, 0);

                /* A match must pass the edges that cost no more. If M2 cannot, it must pass them all. */
                int32_t known = reach_position(MAX(step[1].edge, step[2].edge)) - at;
                known = known >= M2_LENGTH_MAX ? covered - at : known;
                int32_t length =
                        relax_matches(&finder, step, start, MAX(known, 0), size - at, depth,
                                      run == runs.long_run ? M1_TRIPLE_DISTANCE_MAX : M2_DISTANCE_MAX);
                relax_pair(&finder, step, start, (run == free_run) & (size - at >= 2));
                covered = MAX(covered, at + length);

                if (encoder->thorough && run == runs.empty && covered <= at + MATCH_LENGTH_MIN)
                        back_off(&finder, steps, cost, size);
        }
        return false;
}

/* Writes a length, less `bias`, into the low bits of a first byte. Past `max` those bits are 0, and the
 * excess follows: a zero byte for each 255, and then the rest. */
static uint8_t *put_count(uint8_t *next, uint8_t mark, uint32_t count, uint32_t bias, uint32_t max) {
        if (count <= max) {
                *next++ = mark | (count - bias);
                return next;
        }

        *next++ = mark;
        for (count -= max; count > 255; count -= 255)
                *next++ = 0;
        *next++ = count;
        return next;
}

static uint8_t *put_run(uint8_t *next, bool first, const uint8_t *literals, uint32_t run) {
        if (first && run <= RUN_FIRST_MAX)
                *next++ = RUN_FIRST_MARK + run;
        else if (run <= RUN_FREE_MAX)
                next[-2] |= run;
        else
                next = put_count(next, 0, run, RUN_FREE_MAX, RUN_ONE_BYTE_MAX);
        return mempcpy(next, literals, run);
}

static uint8_t *put_match(uint8_t *next, Match match, uint32_t run) {
        uint32_t value = match.distance - 1;

        if (match.length == 2 ||
            (match.length == 3 && run > RUN_FREE_MAX && match.distance > M2_DISTANCE_MAX &&
             match.distance <= M1_TRIPLE_DISTANCE_MAX)) {
                value %= M2_DISTANCE_MAX;
                *next++ = (value & 3) << 2;
                *next++ = value >> 2;
                return next;
        }
        if (match.distance <= M2_DISTANCE_MAX && match.length <= M2_LENGTH_MAX) {
                *next++ = (match.length - 1) << 5 | (value & 7) << 2;
                *next++ = value >> 3;
                return next;
        }

        if (match.distance > M3_DISTANCE_MAX) {
                value = match.distance - M3_DISTANCE_MAX;
                next = put_count(next, M4_MARK | (value >> 11 & 8), match.length, 2, M4_LENGTH_MAX);
        } else
                next = put_count(next, M3_MARK, match.length, 2, M3_LENGTH_MAX);
        *next++ = value << 2;
        *next++ = value >> 6;
        return next;
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        OptimalLzo *encoder = state;
        PlacedMatch *end = encoder->parser.matches + size / M1_PAIR_LENGTH;
        uint8_t *next = output;
        size_t written = 0;
        ReachRun last;

        match_finder_load(&encoder->parser.finder, input, size);
        if (!parse(encoder, size, &last))
                return 0;

        for (PlacedMatch *m = reach_trace(encoder->parser.steps, last, end); m < end; m++) {
                uint32_t run = m->start - written;

                next = put_match(put_run(next, written == 0, input + written, run), m->match, run);
                written = m->start + m->match.length;
        }

        next = put_run(next, written == 0, input + written, size - written);
        next = mempcpy(next, (uint8_t[]){ M4_MARK | 1, 0, 0 }, END_MARKER_SIZE);
        return next - output;
}

const EncoderBackend VARIANT(optimal_lzo_encoder) = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
