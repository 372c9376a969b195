/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* LZO1X from our own parser. The format has no entropy stage, so its prices are exact, and in whole bytes.
 */

#include "encode/backend.h"
#include "encode/path.h"

#define BYTE 16 /* in costs; each match adds 1, so that the fewest win a tie */

#define LENGTH_TAKEN 288 /* a match this long is taken without asking */

/* The forms of a match, by the names that the library gives them. M1 is two bytes long after up to three
 * literals, and three bytes long after more. */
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

/* A short run of literals is counted in the match before it, a longer one in bytes of its own. */
#define RUN_FREE_MAX 3
#define RUN_ONE_BYTE_MAX 18
#define RUN_FIRST_MAX 238
#define RUN_FIRST_MARK 17

typedef enum Reach {
        REACH_M2,
        REACH_M3,
        REACH_M4,
        _REACH_MAX,
} Reach;

typedef struct OptimalLzo {
        MatchFinder finder;
        Effort effort;
        Arrival lengths[_REACH_MAX][LENGTH_TAKEN + 1];

        /* By position. */
        Arrival *arrivals;
        int32_t *run_starts; /* before the matches that start there */

        uint8_t *stream;
} OptimalLzo;

static size_t stream_capacity(size_t size) {
        return size + size / 16 + 67;
}

static uint64_t memory(const CodecSettings *settings) {
        size_t size = largest_input(settings);

        return sizeof(OptimalLzo) + match_finder_memory(size, true) +
               (size + 1) * (sizeof(Arrival) + sizeof(int32_t)) + stream_capacity(size);
}

static void destroy(void *state) {
        OptimalLzo *encoder = state;

        match_finder_done(&encoder->finder);
        free(encoder->arrivals);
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

static inline Reach reach_of(uint32_t distance) {
        return (distance > M2_DISTANCE_MAX) + (distance > M3_DISTANCE_MAX);
}

static int32_t match_price(Reach reach, uint32_t length) {
        if (reach == REACH_M2 && length <= M2_LENGTH_MAX)
                return 2 * BYTE + 1;
        return (3 + excess_size(length, reach == REACH_M4 ? M4_LENGTH_MAX : M3_LENGTH_MAX)) * BYTE + 1;
}

static Effort choose_effort(CodecPreset preset) {
        if (preset == PRESET_SMALL)
                return EFFORT_THOROUGH;
        return (Effort){ .depth = preset == PRESET_COMPAT ? 512 : 32, .skip_margin = 0 };
}

static void *create(const CodecSettings *settings) {
        OptimalLzo *encoder = calloc(1, sizeof(*encoder));
        size_t size = largest_input(settings);

        if (!encoder)
                return NULL;

        encoder->effort = choose_effort(settings->preset);
        encoder->arrivals = calloc(size + 1, sizeof(Arrival));
        encoder->run_starts = calloc(size + 1, sizeof(int32_t));
        encoder->stream = malloc(stream_capacity(size));
        if (!encoder->arrivals || !encoder->run_starts || !encoder->stream ||
            match_finder_init(&encoder->finder, size, M4_DISTANCE_MAX, true) < 0) {
                destroy(encoder);
                return NULL;
        }

        for (Reach reach = 0; reach < _REACH_MAX; reach++)
                for (uint32_t length = 0; length <= LENGTH_TAKEN; length++)
                        encoder->lengths[reach][length] = ARRIVAL(match_price(reach, length), length, 0);
        return encoder;
}

/* Offers every match that starts at a position after a run of literals, and returns the longest. */
static inline Match
offer_matches(OptimalLzo *encoder, int32_t position, int32_t cost, uint32_t run, uint32_t limit) {
        Arrival *arrivals = encoder->arrivals + position;
        Match longest = { MATCH_LENGTH_MIN - 1 }, matches[MATCHES_MAX];

        if (run >= 1 && run <= RUN_FREE_MAX && limit >= 2) {
                uint32_t distance = match_finder_pair(&encoder->finder, position, M1_PAIR_DISTANCE_MAX);
                if (distance != 0)
                        arrivals_offer(arrivals, encoder->lengths[REACH_M2], ARRIVAL(cost, 0, distance), 2,
                                       2);
        }

        size_t n = match_finder_search(&encoder->finder, position, longest.length, limit,
                                       encoder->effort.depth, matches);
        if (n > 0 && run > RUN_FREE_MAX && matches[0].distance <= M1_TRIPLE_DISTANCE_MAX)
                arrivals_offer(arrivals, encoder->lengths[REACH_M2], ARRIVAL(cost, 0, matches[0].distance),
                               3, 3);

        for (size_t i = 0; i < n; i++) {
                arrivals_offer(arrivals, encoder->lengths[reach_of(matches[i].distance)],
                               ARRIVAL(cost, 0, matches[i].distance), longest.length + 1,
                               MIN(matches[i].length, LENGTH_TAKEN));
                longest = matches[i];
        }
        return longest;
}

/* A way to be at a position after a literal. Its cost leaves out the price of the run. */
typedef struct Run {
        int32_t start, cost;
} Run;

static inline int32_t run_total(Run run, int32_t at) {
        return run.cost + run_price(at - run.start);
}

static inline Run run_extend(Run run, bool restart, int32_t at, int32_t by_match) {
        return (Run){ restart ? at : run.start, (restart ? by_match : run.cost) + BYTE };
}

/* Returns where the last run of literals starts. */
static int32_t parse(OptimalLzo *encoder, int32_t size) {
        Arrival *arrivals = encoder->arrivals;

        /* The best run for now, and the best if it grows long. Where matches are rare, one that saves a byte
         * costs two for the header of the run behind it. */
        Run run = {}, lasting = {};

        arrivals_clear(arrivals, size + 1);
        for (int32_t at = 0;; at++) {
                if (at - run.start > RUN_FREE_MAX && run_total(lasting, at) < run_total(run, at))
                        run = lasting;

                int32_t by_match = arrival_cost(arrivals[at]), by_run = run_total(run, at);
                int32_t cost = MIN(by_match, by_run), from = by_match < by_run ? at : run.start;

                if (at == size)
                        return from;

                if (arrival_cost(arrivals[at + 1]) > cost + encoder->effort.skip_margin) {
                        Match longest = offer_matches(encoder, at, cost, at - from,
                                                      MIN(size - at, ARRIVAL_LENGTH_MAX));

                        encoder->run_starts[at] = from;
                        if (longest.length > LENGTH_TAKEN) {
                                at += longest.length - 1;
                                arrivals[at + 1] = ARRIVAL(cost, longest.length, longest.distance);
                                run.cost = lasting.cost = COST_UNREACHED;
                                continue;
                        }
                }

                /* A new run may have a header still to pay, but can also host the shortest matches. */
                run = run_extend(run, by_match < run_total(run, at + 1) + BYTE / 2, at, by_match);

                int32_t later = at + RUN_ONE_BYTE_MAX + 1;
                lasting = run_extend(lasting,
                                     run_total((Run){ at, by_match }, later) <= run_total(lasting, later),
                                     at, by_match);
        }
}

/* A count of 0 in the first byte stands for `max` and the bytes that follow. */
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
        Reach reach = reach_of(match.distance);
        uint32_t value = match.distance - 1;

        if (match.length == 2 || (match.length == 3 && run > RUN_FREE_MAX && reach == REACH_M3 &&
                                  match.distance <= M1_TRIPLE_DISTANCE_MAX)) {
                value %= M2_DISTANCE_MAX;
                *next++ = (value & 3) << 2;
                *next++ = value >> 2;
                return next;
        }
        if (reach == REACH_M2 && match.length <= M2_LENGTH_MAX) {
                *next++ = (match.length - 1) << 5 | (value & 7) << 2;
                *next++ = value >> 3;
                return next;
        }

        if (reach == REACH_M4) {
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
             at = encoder->run_starts[at - arrival_match(encoder->arrivals[at]).length])
                ends[n++] = at;

        while (n > 0) {
                Match match = arrival_match(encoder->arrivals[ends[--n]]);
                uint32_t run = ends[n] - match.length - written;

                /* An arrival holds only so much length: join what was cut for that. */
                for (; n > 0; n--) {
                        Match following = arrival_match(encoder->arrivals[ends[n - 1]]);

                        if (following.distance != match.distance ||
                            ends[n] + following.length != (uint32_t) ends[n - 1])
                                break;
                        match.length += following.length;
                }

                next = put_match(put_run(next, written == 0, data + written, run), match, run);
                written = ends[n];
        }

        next = put_run(next, written == 0, data + written, size - written);
        next = mempcpy(next, (uint8_t[]){ M4_MARK | 1, 0, 0 }, 3);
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

const EncoderBackend optimal_lzo_encoder = {
        .memory = memory, .create = create, .destroy = destroy, .compress = compress_block
};
