/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>

#include "encode/match-finder.h"

#define PADDING 32        /* more than a word, read at any position that a parser may look at */
#define RUN_SCAN_MAX 2048 /* tuned; a longer run is crossed in several steps */

/* About one hash for each position. */
static unsigned hash_bits(size_t size) {
        return 32 - __builtin_clz(MAX(size, 256U) - 1);
}

uint64_t match_finder_memory(size_t capacity, bool pairs) {
        return ((3 + pairs) * capacity + (1U << hash_bits(capacity))) * sizeof(int32_t) + capacity + PADDING;
}

int match_finder_init(MatchFinder *finder, size_t capacity, uint32_t window, bool pairs) {
        int32_t *memory = malloc(match_finder_memory(capacity, pairs));

        if (!memory)
                return -ENOMEM;

        int32_t *heads = memory + (3 + pairs) * capacity;
        *finder = (MatchFinder){
                .links3 = memory,
                .links4 = memory + capacity,
                .links8 = memory + 2 * capacity,
                .links2 = pairs ? memory + 3 * capacity : NULL,
                .heads = heads,
                .data = (uint8_t *) (heads + (1U << hash_bits(capacity))),
                .window = window,
        };
        return 0;
}

void match_finder_done(MatchFinder *finder) {
        free(finder->links3);
        *finder = (MatchFinder){};
}

static void
link_positions(const MatchFinder *finder, size_t size, unsigned width, unsigned bits, int32_t *links) {
        /* The multiplier is 2^64 over the golden ratio. The shift drops the bytes beyond the width. */
        uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15) << (64 - 8 * width);
        const uint8_t *data = finder->data;
        int32_t *heads = finder->heads;

        memset(heads, 0xff, sizeof(*heads) << bits);
        for (size_t i = 0; i < size; i++) {
                int32_t *head = &heads[peek_le64(data + i) * multiplier >> (64 - bits)];

                links[i] = *head;
                *head = i;
        }
}

void match_finder_load(MatchFinder *finder, const uint8_t *block, size_t size) {
        unsigned bits = hash_bits(size);

        memset(mempcpy(finder->data, block, size), 0, PADDING);

        /* The caps on the tables of the short words are tuned. */
        if (finder->links2)
                link_positions(finder, size, 2, MIN(bits, 12U), finder->links2);
        link_positions(finder, size, 3, MIN(bits, 16U), finder->links3);
        link_positions(finder, size, 8, bits, finder->links8);
        link_positions(finder, size, 4, bits, finder->links4);
}

/* How many bytes before `at` equal those one period later. */
static int32_t run_before(const uint8_t *at, int32_t period, int32_t limit) {
        int32_t length = 0;

        while (length + 8 <= limit && peek_le64(at - length - 8) == peek_le64(at - length - 8 + period))
                length += 8;
        while (length < limit && at[-length - 1] == at[-length - 1 + period])
                length++;
        return length;
}

RunCandidates match_finder_cross_run(const MatchFinder *finder,
                                     int32_t position,
                                     uint32_t limit,
                                     int32_t end,
                                     int32_t candidate,
                                     int32_t period) {
        const uint8_t *here = finder->data + position, *there = finder->data + candidate;
        int32_t room = candidate - MAX(position - (int32_t) finder->window, 0);
        int32_t reach = MIN(limit, (uint32_t) RUN_SCAN_MAX), last = end - period;

        if (MAX(end, period) >= reach)
                return (RunCandidates){ candidate, candidate };

        /* Where the two runs start, counted from `there` and from `here`. */
        int32_t start = last - run_before(there + last, period, MIN(room + last, RUN_SCAN_MAX));
        int32_t own_start = last > 0 ? last - run_before(here + last, period, last) : 0;

        /* If the wanted bytes have others before their run, the two runs must start together. Else they
         * should end together, as far as the earlier one is long enough. */
        int32_t back = own_start - start;
        if (own_start == 0) {
                int32_t own_end = period + common_length(here, here + period, reach - period);
                int32_t run_end = end + common_length(there + last, there + end, reach - end);

                back = MIN(back, own_end - run_end + period - 1);
        }

        return (RunCandidates){
                .best = candidate - CLAMP(back, 0, room) / period * period,
                .first = candidate - MAX(end - 8 - start, 0) / period * period,
        };
}
