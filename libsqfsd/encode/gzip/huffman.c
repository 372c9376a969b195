/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "encode/gzip/huffman.h"

/* A leaf is its count above its symbol, so that leaves sort by count. */
#define SYMBOL_BITS 9
#define SYMBOL_MASK ((1U << SYMBOL_BITS) - 1)
#define DIGIT_BITS 6
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

/* A radix sort, since qsort() would take longer than all the rest of a short block's coding. */
static void sort_leaves(uint32_t *leaves, size_t n) {
        uint32_t sorted[HUFFMAN_SYMBOLS_MAX], all = 0;

        for (size_t i = 0; i < n; i++)
                all |= leaves[i];

        for (unsigned shift = SYMBOL_BITS; shift < 32 && all >> shift != 0; shift += DIGIT_BITS) {
                uint16_t starts[DIGIT_MASK + 2] = {};

                for (size_t i = 0; i < n; i++)
                        starts[(leaves[i] >> shift & DIGIT_MASK) + 1]++;
                for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
                        starts[digit] += starts[digit - 1];
                for (size_t i = 0; i < n; i++)
                        sorted[starts[leaves[i] >> shift & DIGIT_MASK]++] = leaves[i];
                memcpy(leaves, sorted, n * sizeof(*leaves));
        }
}

/* Builds Huffman's tree and counts its leaves by depth, the deeper ones as `length_max`. Inner nodes are
 * numbered from `n` and made in order of weight, so the lightest node is the next leaf or the next of them.
 */
static void count_depths(const uint32_t *leaves, size_t n, unsigned length_max, unsigned *n_by_length) {
        uint32_t weights[2 * HUFFMAN_SYMBOLS_MAX];
        uint16_t parents[2 * HUFFMAN_SYMBOLS_MAX], depths[2 * HUFFMAN_SYMBOLS_MAX];
        size_t leaf = 0, inner = n, root = 2 * n - 2;

        for (size_t i = 0; i < n; i++)
                weights[i] = leaves[i] >> SYMBOL_BITS;

        for (size_t node = n; node <= root; node++) {
                weights[node] = 0;
                for (int i = 0; i < 2; i++) {
                        bool takes_leaf = leaf < n && (inner == node || weights[leaf] <= weights[inner]);
                        size_t child = takes_leaf ? leaf++ : inner++;

                        weights[node] += weights[child];
                        parents[child] = node;
                }
        }

        depths[root] = 0;
        for (size_t node = root; node-- > 0;)
                depths[node] = depths[parents[node]] + 1;
        for (size_t i = 0; i < n; i++)
                n_by_length[MIN(depths[i], length_max)]++;
}

/* Cutting depths short leaves more codes than there is room for. Each round makes one of the longest the
 * sibling of a shorter one, which frees the room of exactly one longest code. */
static void make_room(unsigned *n_by_length, unsigned length_max) {
        uint32_t used = 0;

        for (unsigned length = 1; length <= length_max; length++)
                used += n_by_length[length] << (length_max - length);

        for (; used > 1U << length_max; used--) {
                unsigned length = length_max - 1;

                while (n_by_length[length] == 0)
                        length--;
                n_by_length[length]--;
                n_by_length[length + 1] += 2;
                n_by_length[length_max]--;
        }
}

void huffman_lengths(const uint32_t *counts, size_t n_symbols, unsigned length_max, uint8_t *ret) {
        uint32_t leaves[HUFFMAN_SYMBOLS_MAX];
        unsigned n_by_length[HUFFMAN_LENGTH_MAX + 1] = {};
        size_t n = 0;

        assert(n_symbols >= 2 && n_symbols <= HUFFMAN_SYMBOLS_MAX && length_max <= HUFFMAN_LENGTH_MAX);

        for (size_t symbol = 0; symbol < n_symbols; symbol++) {
                leaves[n] = counts[symbol] << SYMBOL_BITS | symbol;
                n += counts[symbol] > 0;
        }
        for (size_t symbol = 0; n < 2; symbol++)
                if (counts[symbol] == 0)
                        leaves[n++] = symbol;

        sort_leaves(leaves, n);
        count_depths(leaves, n, length_max, n_by_length);
        make_room(n_by_length, length_max);

        memset(ret, 0, n_symbols);
        for (size_t i = 0, length = length_max; i < n; i++) {
                while (n_by_length[length] == 0)
                        length--;
                n_by_length[length]--;
                ret[leaves[i] & SYMBOL_MASK] = length;
        }
}

static uint16_t reverse_bits(uint16_t value) {
        value = (value & 0x5555) << 1 | (value >> 1 & 0x5555);
        value = (value & 0x3333) << 2 | (value >> 2 & 0x3333);
        value = (value & 0x0f0f) << 4 | (value >> 4 & 0x0f0f);
        return __builtin_bswap16(value);
}

void huffman_codes(const uint8_t *lengths, size_t n_symbols, uint16_t *ret) {
        unsigned n_by_length[HUFFMAN_LENGTH_MAX + 1] = {}, next[HUFFMAN_LENGTH_MAX + 1] = {};

        for (size_t symbol = 0; symbol < n_symbols; symbol++)
                n_by_length[lengths[symbol]]++;
        for (unsigned length = 1; length < HUFFMAN_LENGTH_MAX; length++)
                next[length + 1] = (next[length] + n_by_length[length]) << 1;
        for (size_t symbol = 0; symbol < n_symbols; symbol++)
                ret[symbol] = reverse_bits(next[lengths[symbol]]++) >> (16 - lengths[symbol]);
}
