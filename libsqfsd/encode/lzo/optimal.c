/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The optimal parser for LZO1X, and its writer. encode/path.h explains the method and its terms.
 *
 * The format has no entropy stage and no repeated distances. So prices are exact whole bytes and never
 * change, and the block is parsed in one piece. A match has one of four forms, here by the library's names:
 *
 *     form   bytes       length      distance
 *     M1     2           2           to 1 KiB, and only after 1 to 3 literals
 *     M1     2           3           2 to 3 KiB, and only after 4 literals or more
 *     M2     2           3 to 8      to 2 KiB
 *     M3     3 or more   3 or more   to 16 KiB
 *     M4     3 or more   3 or more   16 to 48 KiB
 *
 * Problem. A *run* of literals has a header whose size depends on the run's length: nothing for up to 3, one
 * byte for up to 18, and two or more beyond. So the cheapest run at one position need not be the cheapest
 * later. In data with few matches, one that saves a byte makes the next run pay two for a new header.
 *
 * Method. Beside the cheapest path that ends in a match, parse() keeps two that end in a run: the cheapest
 * for now, and the cheapest if the run goes on until its header has two bytes.
 *
 * Invariants:
 *  - `run_starts` is set only where a search was made, and along a very long match. Edges start nowhere
 * else.
 *  - An M1 edge is valid only after the run that it was priced with. The way back goes through `run_starts`,
 *    and so gives it that very run. */

#include "encode/backend.h"
#include "encode/path.h"

/* The unit of prices here, in place of BIT. Each match adds 1, so that the fewest matches win a tie. */
#define BYTE 16

/* Tuned. A longer match is taken at once. This is the longest that M3 holds in four bytes. */
#define NICE_LENGTH 288

/* Format. A length past a form's maximum takes more bytes. A mark is the form's bit in its first byte. */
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

/* The cheapest form that reaches a distance. M2 gives way to M3 for a long match. */
typedef enum LzoMatchForm {
        FORM_M2,
        FORM_M3,
        FORM_M4,
        _FORM_MAX,
} LzoMatchForm;

typedef struct OptimalLzo {
        MatchFinder finder;
        ParseEffort effort;
        PathEdge lengths[_FORM_MAX][NICE_LENGTH + 1];

        /* By position. */
        PathEdge *edges;
        int32_t *run_starts; /* before the matches that start there */

        uint8_t *stream;
} OptimalLzo;

/* The library's bound for data that does not shrink. */
static size_t stream_capacity(size_t size) {
        return size + size / 16 + 67;
}

static uint64_t memory(const CodecSettings *settings) {
        size_t size = largest_input(settings);

        return sizeof(OptimalLzo) + match_finder_memory(size, true) +
               (size + 1) * (sizeof(PathEdge) + sizeof(int32_t)) + stream_capacity(size);
}

static void destroy(void *state) {
        OptimalLzo *encoder = state;

        match_finder_done(&encoder->finder);
        free(encoder->edges);
        free(encoder->run_starts);
        free(encoder->stream);
        free(encoder);
}

/* The bytes that tell how far a count exceeds what its first byte holds. */
static inline int32_t excess_size(uint32_t count, uint32_t max) {
        return count <= max ? 0 : 1 + (count - max - 1) / 255;
}

static inline int32_t run_price(uint32_t run) {
        return ((run > RUN_FREE_MAX) + excess_size(run, RUN_ONE_BYTE_MAX)) * BYTE;
}

static inline LzoMatchForm form_for_distance(uint32_t distance) {
        return (distance > M2_DISTANCE_MAX) + (distance > M3_DISTANCE_MAX);
}

static int32_t match_price(LzoMatchForm form, uint32_t length) {
        if (form == FORM_M2 && length <= M2_LENGTH_MAX)
                return 2 * BYTE + 1;
        return (3 + excess_size(length, form == FORM_M4 ? M4_LENGTH_MAX : M3_LENGTH_MAX)) * BYTE + 1;
}

/* Tuned. */
static ParseEffort choose_effort(CodecPreset preset) {
        if (preset == PRESET_SMALL)
                return EFFORT_THOROUGH;
        if (preset == PRESET_HIGH)
                return (ParseEffort){ .depth = 512, .skip_margin = 0 };
        return (ParseEffort){ .depth = preset == PRESET_COMPAT ? 512 : 32, .skip_margin = 0 };
}

static void *create(const CodecSettings *settings) {
        OptimalLzo *encoder = calloc(1, sizeof(*encoder));
        size_t size = largest_input(settings);

        if (!encoder)
                return NULL;

        encoder->effort = choose_effort(settings->preset);
        encoder->edges = calloc(size + 1, sizeof(PathEdge));
        encoder->run_starts = calloc(size + 1, sizeof(int32_t));
        encoder->stream = malloc(stream_capacity(size));
        if (!encoder->edges || !encoder->run_starts || !encoder->stream ||
            match_finder_init(&encoder->finder, size, M4_DISTANCE_MAX, true) < 0) {
                destroy(encoder);
                return NULL;
        }

        for (LzoMatchForm form = 0; form < _FORM_MAX; form++)
                for (uint32_t length = 0; length <= NICE_LENGTH; length++)
                        encoder->lengths[form][length] = PATH_EDGE(match_price(form, length), length, 0);
        return encoder;
}

/* Relaxes the edges of the matches that start at a position after `run` literals. Returns the longest. M1
 * has the price of M2. */
static inline Match
relax_matches(OptimalLzo *encoder, int32_t position, int32_t cost, uint32_t run, uint32_t limit) {
        PathEdge *edges = encoder->edges + position;
        Match longest = { MATCH_LENGTH_MIN - 1 }, matches[MATCHES_MAX];

        if (run >= 1 && run <= RUN_FREE_MAX && limit >= 2) {
                uint32_t distance = match_finder_pair(&encoder->finder, position, M1_PAIR_DISTANCE_MAX);
                if (distance != 0)
                        edges_relax(edges, encoder->lengths[FORM_M2], PATH_EDGE(cost, 0, distance), 2, 2);
        }

        size_t n = match_finder_search(&encoder->finder, position, longest.length, limit,
                                       encoder->effort.depth, matches);
        if (n > 0 && run > RUN_FREE_MAX && matches[0].distance <= M1_TRIPLE_DISTANCE_MAX)
                edges_relax(edges, encoder->lengths[FORM_M2], PATH_EDGE(cost, 0, matches[0].distance), 3, 3);

        for (size_t i = 0; i < n; i++) {
                edges_relax(edges, encoder->lengths[form_for_distance(matches[i].distance)],
                            PATH_EDGE(cost, 0, matches[i].distance), longest.length + 1,
                            MIN(matches[i].length, NICE_LENGTH));
                longest = matches[i];
        }
        return longest;
}

/* A path that ends in a run of literals. Its cost leaves out the run's header. */
typedef struct LiteralRun {
        int32_t start, cost;
} LiteralRun;

static inline int32_t run_total(LiteralRun run, int32_t at) {
        return run.cost + run_price(at - run.start);
}

/* Adds the literal at `at`: to the run, or to a new one after a match with the cost `by_match`. */
static inline LiteralRun run_extend(LiteralRun run, bool restart, int32_t at, int32_t by_match) {
        return (LiteralRun){ restart ? at : run.start, (restart ? by_match : run.cost) + BYTE };
}

/* In pieces that fit an edge, which write_stream() joins again. */
static void take_long_match(OptimalLzo *encoder, int32_t at, int32_t cost, Match match) {
        for (int32_t end = at + match.length; at < end;) {
                int32_t piece = MIN(end - at, EDGE_LENGTH_MAX);

                at += piece;
                encoder->edges[at] = PATH_EDGE(cost, piece, match.distance);
                encoder->run_starts[at] = at;
        }
}

/* Fills `edges` and `run_starts`. Returns where the last run of literals starts. */
static int32_t parse(OptimalLzo *encoder, int32_t size) {
        PathEdge *edges = encoder->edges;

        /* The cheapest run for now, and the cheapest if it grows long. */
        LiteralRun run = {}, long_run = {};

        edges_clear(edges, size + 1);
        for (int32_t at = 0;; at++) {
                if (at - run.start > RUN_FREE_MAX && run_total(long_run, at) < run_total(run, at))
                        run = long_run;

                int32_t by_match = edge_cost(edges[at]), by_run = run_total(run, at);
                int32_t cost = MIN(by_match, by_run), from = by_match < by_run ? at : run.start;

                if (at == size)
                        return from;

                if (edge_cost(edges[at + 1]) > cost + encoder->effort.skip_margin) {
                        Match longest = relax_matches(encoder, at, cost, at - from, size - at);

                        encoder->run_starts[at] = from;

                        /* Every path now goes through this match, so its price does not matter. */
                        if (longest.length > NICE_LENGTH) {
                                take_long_match(encoder, at, cost, longest);
                                at += longest.length - 1;
                                run.cost = long_run.cost = COST_UNREACHED;
                                continue;
                        }
                }

                /* A new run wins a near tie, within a tuned half byte, since only a short run allows a match
                 * of two bytes after it. */
                run = run_extend(run, by_match < run_total(run, at + 1) + BYTE / 2, at, by_match);

                int32_t later = at + RUN_ONE_BYTE_MAX + 1;
                long_run = run_extend(long_run,
                                      run_total((LiteralRun){ at, by_match }, later) <=
                                              run_total(long_run, later),
                                      at, by_match);
        }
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
        LzoMatchForm form = form_for_distance(match.distance);
        uint32_t value = match.distance - 1;

        if (match.length == 2 || (match.length == 3 && run > RUN_FREE_MAX && form == FORM_M3 &&
                                  match.distance <= M1_TRIPLE_DISTANCE_MAX)) {
                value %= M2_DISTANCE_MAX;
                *next++ = (value & 3) << 2;
                *next++ = value >> 2;
                return next;
        }
        if (form == FORM_M2 && match.length <= M2_LENGTH_MAX) {
                *next++ = (match.length - 1) << 5 | (value & 7) << 2;
                *next++ = value >> 3;
                return next;
        }

        if (form == FORM_M4) {
                value = match.distance - M3_DISTANCE_MAX;
                next = put_count(next, M4_MARK | (value >> 11 & 8), match.length, 2, M4_LENGTH_MAX);
        } else
                next = put_count(next, M3_MARK, match.length, 2, M3_LENGTH_MAX);
        *next++ = value << 2;
        *next++ = value >> 6;
        return next;
}

static size_t write_stream(OptimalLzo *encoder, int32_t last_run, int32_t size) {
        const uint8_t *data = encoder->finder.data;
        uint8_t *next = encoder->stream;
        int32_t written = 0;

        /* The search is over, so one of its tables can hold the path, which is found from the back. */
        int32_t *ends = encoder->finder.links2;
        size_t n = 0;
        for (int32_t at = last_run; at > 0;
             at = encoder->run_starts[at - edge_match(encoder->edges[at]).length])
                ends[n++] = at;

        while (n > 0) {
                Match match = edge_match(encoder->edges[ends[--n]]);
                uint32_t run = ends[n] - match.length - written;

                /* A match longer than EDGE_LENGTH_MAX was parsed in pieces. Join them again. */
                for (; n > 0; n--) {
                        Match following = edge_match(encoder->edges[ends[n - 1]]);

                        if (following.distance != match.distance ||
                            ends[n] + following.length != (uint32_t) ends[n - 1])
                                break;
                        match.length += following.length;
                }

                next = put_match(put_run(next, written == 0, data + written, run), match, run);
                written = ends[n];
        }

        next = put_run(next, written == 0, data + written, size - written);
        next = mempcpy(next, (uint8_t[]){ M4_MARK | 1, 0, 0 }, 3); /* the end marker */
        return next - encoder->stream;
}

static int
compress_block(void *state, _unused_ BlockKind kind, const uint8_t *input, size_t size, uint8_t *output) {
        OptimalLzo *encoder = state;

        match_finder_load(&encoder->finder, input, size);

        size_t length = write_stream(encoder, parse(encoder, size), size);
        if (length >= size)
                return 0;

        memcpy(output, encoder->stream, length);
        return length;
}

const EncoderBackend VARIANT(optimal_lzo_encoder) = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
