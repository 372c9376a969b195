/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chooses a block's branch filter.
 *
 * Problem. A call instruction holds the distance to its target, so calls of one function differ from place
 * to place. A filter adds the position, which makes them equal and so lets them match. On other data, or on
 * code for another processor, it does harm. mksquashfs compresses each block once for each filter to find
 * out.
 *
 * Method. For each filter, one pass finds what that filter would take for calls, and counts how many repeat
 * an earlier one: as they are, and as the filter would leave them. The difference is the filter's *gain*,
 * and the highest gain wins. Earlier calls are kept in small hash tables, where a newer one evicts an older.
 *
 * The count only guides the choice, and liblzma does the filtering. So the patterns below may be simpler
 * than the filters' own, and a wrong choice costs only bytes. Their masks come from each processor's
 * encoding. */

#include "encode/lzma/bcj-choice.h"
#include "base/bytes.h"

#define SEEN_BITS 10 /* tuned */

/* Tuned. A filter must gain more than this, since it also disturbs what only looks like a call. */
#define GAIN_MIN 8

typedef struct CallCounter {
        uint32_t relative[1 << SEEN_BITS],
                absolute[1 << SEEN_BITS]; /* targets before and after the filter */
        int gain;
} CallCounter;

/* The top bits of a multiplicative hash. */
static uint32_t hash_word(uint32_t word, unsigned bits) {
        return word * 2654435761U >> (32 - bits);
}

static bool seen_before(uint32_t *table, uint32_t value) {
        uint32_t *slot = &table[hash_word(value, SEEN_BITS)];
        bool seen = *slot == value;

        *slot = value;
        return seen;
}

/* The distance and the position are in the same unit, and wrap at the width of the instruction's field. */
static void count_call(CallCounter *counter, uint32_t distance, uint32_t position, unsigned bits) {
        uint32_t mask = UINT32_MAX >> (32 - bits);

        counter->gain += seen_before(counter->absolute, (distance + position) & mask);
        counter->gain -= seen_before(counter->relative, distance & mask);
}

/* CALL and JMP, with a distance of less than 16 MiB either way. */
static void count_x86(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 5 <= size; i++)
                if ((block[i] & 0xfe) == 0xe8 && (block[i + 4] == 0 || block[i + 4] == 0xff)) {
                        count_call(counter, peek_le32(block + i + 1), i, 32);
                        i += 4;
                }
}

/* The relative branch with link, "bl". */
static void count_powerpc(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4) {
                uint32_t word = peek_be32(block + i);
                if ((word & 0xfc000003) == 0x48000001)
                        count_call(counter, word >> 2, i / 4, 24);
        }
}

/* Compilers put calls into the last of a bundle's three slots. */
static void count_ia64(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 16 <= size; i += 16) {
                uint64_t slot = peek_le64(block + i + 8) >> 23;
                if ((block[i] & 0x10) && slot >> 37 == 5 && (slot >> 9 & 7) == 0)
                        count_call(counter, slot >> 13, i / 16, 20);
        }
}

/* The unconditional BL. */
static void count_arm(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4)
                if (block[i + 3] == 0xeb)
                        count_call(counter, peek_le32(block + i), i / 4, 24);
}

/* BL, which is two halves with 11 bits of the distance in each. */
static void count_armthumb(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 2) {
                uint32_t word = peek_le32(block + i);
                if ((word & 0xf800f800) == 0xf800f000) {
                        count_call(counter, (word & 0x7ff) << 11 | (word >> 16 & 0x7ff), i / 2, 22);
                        i += 2;
                }
        }
}

/* CALL, with a distance of less than 16 MiB either way. */
static void count_sparc(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4) {
                uint32_t word = peek_be32(block + i);
                if (word >> 22 == 0x100 || word >> 22 == 0x1ff)
                        count_call(counter, word, i / 4, 23);
        }
}

/* BL. */
static void count_arm64(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4) {
                uint32_t word = peek_le32(block + i);
                if (word >> 26 == 0x25)
                        count_call(counter, word, i / 4, 26);
        }
}

/* JAL to the return register, and AUIPC with the JALR that completes it. */
static void count_riscv(CallCounter *counter, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 8 <= size; i += 2) {
                uint32_t word = peek_le32(block + i), next = peek_le32(block + i + 4);

                if ((word & 0xfff) == 0x0ef)
                        count_call(counter,
                                   (word >> 11 & 0x100000) | (word & 0xff000) | (word >> 9 & 0x800) |
                                           (word >> 20 & 0x7fe),
                                   i, 21);
                else if ((word & 0x7f) == 0x17 && (next & 0x7f) == 0x67)
                        count_call(counter, (word & 0xfffff000) + ((int32_t) next >> 20), i, 32);
        }
}

static void (*const count_calls[_BCJ_MAX])(CallCounter *counter, const uint8_t *block, size_t size) = {
        [BCJ_X86] = count_x86,     [BCJ_POWERPC] = count_powerpc,   [BCJ_IA64] = count_ia64,
        [BCJ_ARM] = count_arm,     [BCJ_ARMTHUMB] = count_armthumb, [BCJ_SPARC] = count_sparc,
        [BCJ_ARM64] = count_arm64, [BCJ_RISCV] = count_riscv,
};

Bcj bcj_choose(uint32_t allowed, const uint8_t *block, size_t size) {
        Bcj best = BCJ_NONE;
        int best_gain = GAIN_MIN;

        for (Bcj filter = 0; filter < _BCJ_MAX; filter++) {
                if (!(allowed & BCJ_BIT(filter)))
                        continue;

                CallCounter counter = {};
                count_calls[filter](&counter, block, size);
                if (counter.gain > best_gain) {
                        best = filter;
                        best_gain = counter.gain;
                }
        }
        return best;
}
