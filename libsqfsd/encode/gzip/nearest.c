/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/gzip/nearest.h"
#include "encode/match-finder.h"

#define PLACE_GROUP 64 /* a fixed count lets the compiler vectorise a loop */

/* With candidates at fewer than one place in so many, a stretch gets no matches. That is data which is
 * already compressed. Tuned. */
#define CANDIDATES_RARE 512

/* The top bits of 2^64 over the golden ratio. The shifts drop the bytes beyond the word. */
#define LONG_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define WIDE_FACTOR (UINT64_C(0x9e3779b97f) << 24)
#define NARROW_FACTOR (UINT64_C(0x9e3779) << 40)

/* Asks the compiler for a conditional move instead of a branch. */
#define unpredictable(condition) __builtin_expect_with_probability(condition, true, 0.5)

typedef uint16_t EightPlaces __attribute__((vector_size(16), aligned(2), may_alias));

void nearest_finder_init(NearestFinder *finder) {
        finder->distances[0] = 0;
        for (unsigned byte = 0; byte < 256; byte++)
                for (unsigned bit = 0, n = 0; bit < 8; bit++)
                        if (byte >> bit & 1)
                                finder->set_bits[byte][n++] = bit;
}

void nearest_finder_load(NearestFinder *finder, const uint8_t *block, bool has_long_words) {
        finder->data = block;
        finder->has_long_words = has_long_words;
        memset(finder->wide_heads, 0, sizeof(finder->wide_heads));
        memset(finder->narrow_heads, 0, sizeof(finder->narrow_heads));
        if (has_long_words)
                memset(finder->long_heads, 0, sizeof(finder->long_heads));
}

/* Returns the distance to the old head, which is far out of range if its first two bytes differ. */
static inline uint32_t replace_head(uint32_t *head, uint32_t entry) {
        uint32_t distance = entry - *head;

        *head = entry;
        return distance;
}

/* One load serves four places, and is made a round early. Many virtual machines forbid the processor to move
 * a load ahead of a store whose address it does not know yet, so each would wait for the hash before it. */
static void link_words(NearestFinder *finder, size_t base, size_t size) {
        const uint8_t *bytes = finder->data + base;
        uint64_t next = peek_le64(bytes);

        for (size_t place = 0; place < size; place += 4) {
                uint64_t word = next;
                uint32_t distances[4];

                next = peek_le64(bytes + place + 4);
#pragma GCC unroll 4
                for (size_t i = 0; i < 4; i++, word >>= 8) {
                        uint32_t entry = (word << 16) + base + place + i;
                        size_t wide_hash = word * WIDE_FACTOR >> (64 - WIDE_HASH_BITS);
                        size_t narrow_hash = word * NARROW_FACTOR >> (64 - NARROW_HASH_BITS);
                        uint32_t wide = replace_head(&finder->wide_heads[wide_hash], entry);
                        uint32_t narrow = replace_head(&finder->narrow_heads[narrow_hash], entry);

                        distances[i] = unpredictable(wide <= DEFLATE_WINDOW) ? wide : narrow;
                }
                memcpy(finder->distances + 1 + place, distances, sizeof(distances));
        }
}

/* Replaces the candidates that link_words() found, where it can. */
static void link_long_words(NearestFinder *finder, size_t base, size_t size) {
        for (size_t place = 0; place < size; place += 4) {
                const uint8_t *bytes = finder->data + base + place;
                uint32_t *distances = finder->distances + 1 + place;
                uint64_t firsts = peek_le64(bytes), rests[4];

#pragma GCC unroll 4
                for (size_t i = 0; i < 4; i++)
                        rests[i] = peek_le64(bytes + i + 2);
#pragma GCC unroll 4
                for (size_t i = 0; i < 4; i++, firsts >>= 8) {
                        uint32_t tag = firsts << 16, shorter = distances[i];
                        size_t hash = (rests[i] + tag) * LONG_FACTOR >> (64 - WIDE_HASH_BITS);
                        uint32_t distance = replace_head(&finder->long_heads[hash], tag + base + place + i);

                        distances[i] = unpredictable(distance <= DEFLATE_WINDOW) ? distance : shorter;
                }
        }
}

/* Lists the places whose candidate does not just continue that of the place before. */
static size_t list_places(NearestFinder *finder, size_t size) {
        uint8_t is_new[STRETCH_SIZE];
        uint32_t n_candidates = 0;
        size_t n = 0;

        for (size_t group = 0; group < size; group += PLACE_GROUP)
                for (size_t i = 0; i < PLACE_GROUP; i++) {
                        uint32_t distance = finder->distances[group + i + 1];
                        uint32_t is_candidate = distance - 1 < DEFLATE_WINDOW;

                        n_candidates += is_candidate;
                        is_new[group + i] = is_candidate & (distance != finder->distances[group + i]);
                }
        if (n_candidates < size / CANDIDATES_RARE)
                return 0;

        /* One product gathers eight flags into its top byte, and the other adds them up there. */
        for (size_t place = 0; place < size; place += 8) {
                uint64_t flags = peek_le64(is_new + place);
                const uint16_t *set_bits = finder->set_bits[flags * UINT64_C(0x0102040810204080) >> 56];

                *(EightPlaces *) (finder->places + n) = *(const EightPlaces *) set_bits + (uint16_t) place;
                n += flags * UINT64_C(0x0101010101010101) >> 56;
        }
        return n;
}

/* How many of the 32 bytes before `a` and `b` agree, counted backwards. */
static inline uint32_t common_length_before(const uint8_t *a, const uint8_t *b) {
#if VECTORS_AVX2
        __m256i equal = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *) (a - 32)),
                                          _mm256_loadu_si256((const void *) (b - 32)));

        return _lzcnt_u32(~_mm256_movemask_epi8(equal));
#elif VECTORS_NEON && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        /* Narrowing leaves four bits for each byte. */
        for (uint32_t length = 0; length < 32; length += 16) {
                uint8x16_t equal = vceqq_u8(vld1q_u8(a - length - 16), vld1q_u8(b - length - 16));
                uint64_t difference =
                        ~vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(equal), 4)), 0);

                if (difference != 0)
                        return length + __builtin_clzll(difference) / 4;
        }
        return 32;
#else
        for (uint32_t length = 0; length < 32; length += 8) {
                uint64_t difference = peek_le64(a - length - 8) ^ peek_le64(b - length - 8);

                if (difference != 0)
                        return length + __builtin_clzll(difference) / 8;
        }
        return 32;
#endif
}

size_t nearest_finder_search(NearestFinder *finder, size_t base, size_t size) {
        const uint8_t *data = finder->data;

        link_words(finder, base, size);
        if (finder->has_long_words)
                link_long_words(finder, base, size);
        memset(finder->distances + 1 + size, 0, -size % PLACE_GROUP * sizeof(*finder->distances));

        size_t n = list_places(finder, size);
        for (size_t i = 0; i < n; i++) {
                size_t place = finder->places[i];
                size_t source = base + place - nearest_finder_distance(finder, place);
                size_t before = common_length_before(data + base + place, data + source);
                size_t after = common_length_32(data + base + place, data + source);

                finder->matches[i].start = place - MIN(before, source);
                finder->matches[i].end = place + after;
        }
        return n;
}
