/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>

#include "encode/match-finder.h"

#define BATCH 128           /* positions that are linked at a time */
#define PADDING (2 * BATCH) /* more than a batch and a vector, read from any position of the block */
#define RUN_SCAN_MAX 2048   /* tuned; a longer run is crossed in several steps */

/* A head is a position, and above it the *tag*: the bits of the hash that follow those of the head's index.
 * An empty head is all ones, which equals no tag. */
#define POSITION_BITS 20
#define TAG_MASK UINT32_C(0x7ff00000)

/* About one hash for each position. */
static unsigned hash_bits(size_t size) {
        return 32 - __builtin_clz(MAX(size, 256U) - 1);
}

static size_t whole_batches(size_t size) {
        return DIV_ROUND_UP(size, BATCH) * BATCH;
}

uint64_t match_finder_memory(size_t capacity, bool pairs) {
        size_t n_links = (3 + pairs) * whole_batches(capacity);

        return (n_links + (1U << hash_bits(capacity))) * sizeof(int32_t) + capacity + PADDING;
}

int match_finder_init(MatchFinder *finder, size_t capacity, uint32_t window, bool pairs) {
        int32_t *memory = malloc(match_finder_memory(capacity, pairs));
        size_t n = whole_batches(capacity);

        assert(capacity <= 1U << POSITION_BITS);
        if (!memory)
                return -ENOMEM;

        uint32_t *heads = (uint32_t *) memory + (3 + pairs) * n;
        *finder = (MatchFinder){
                .links3 = memory,
                .links4 = memory + n,
                .links8 = memory + 2 * n,
                .links2 = pairs ? memory + 3 * n : NULL,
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

/* The four bytes at each of eight positions. It reads 16 bytes. */
static inline void load_words(const uint8_t *data, uint32_t ret[8]) {
        _unused_ static const uint8_t order[32] = { 0, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 5, 3, 4, 5, 6,
                                                    4, 5, 6, 7, 5, 6, 7, 8, 6, 7, 8, 9, 7, 8, 9, 10 };

#if VECTORS_AVX2
        __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *) data));

        _mm256_storeu_si256((void *) ret,
                            _mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const void *) order)));
#elif VECTORS_NEON && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        for (size_t i = 0; i < 32; i += 16)
                vst1q_u8((uint8_t *) ret + i, vqtbl1q_u8(vld1q_u8(data), vld1q_u8(order + i)));
#else
        for (size_t i = 0; i < 8; i++)
                ret[i] = peek_le32(data + i);
#endif
}

/* Only the loop over the heads has to take one position at a time. The compiler vectorises the others. */
_always_inline_ void link_batch(
        const MatchFinder *finder, uint32_t start, unsigned width, unsigned bits, int32_t *restrict links) {
        /* The multiplier is 2^32 over the golden ratio. The shift drops the bytes beyond the width. */
        uint32_t multiplier = UINT32_C(0x9e3779b1) << (width < 4 ? 32 - 8 * width : 0);
        uint32_t tag_mask = finder->tagged ? TAG_MASK : 0, *heads = finder->heads;
        uint32_t words[BATCH + 8], indexes[BATCH], fresh[BATCH], old[BATCH];

#pragma GCC unroll 17
        for (size_t i = 0; i < BATCH + 8; i += 8)
                load_words(finder->data + start + i, words + i);

        for (uint32_t i = 0; i < BATCH; i++) {
                uint32_t rest = width == 8 ? words[i + 4] * UINT32_C(0x85ebca6b) : 0; /* any odd mixer */
                uint32_t hash = (words[i] + (rest ^ rest >> 15)) * multiplier;

                indexes[i] = hash >> (32 - bits);
                fresh[i] = (hash << bits >> 1 & tag_mask) | (start + i);
        }

#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
                old[i] = heads[indexes[i]];
                heads[indexes[i]] = fresh[i];
        }

        /* A head with the same tag turns into its position, and any other into a larger number. */
        for (size_t i = 0; i < BATCH; i++) {
                uint32_t link = old[i] ^ (fresh[i] & TAG_MASK);

                links[i] = link >> POSITION_BITS == 0 ? (int32_t) link : -1;
        }
}

_always_inline_ void
link_positions(const MatchFinder *finder, size_t size, unsigned width, unsigned bits, int32_t *links) {
        memset(finder->heads, 0xff, sizeof(*finder->heads) << bits);
        for (size_t start = 0; start < size; start += BATCH)
                link_batch(finder, start, width, bits, links + start);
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
