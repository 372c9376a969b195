/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/lzma/bcj-choice.h"
#include "base/bytes.h"

#define SEEN_BITS 10

/* A filter adds four bytes to the stream's header, and disturbs what only looks like a call. */
#define GAIN_MIN 8

/* How many more of a block's calls repeat an earlier one after the filter than before it. */
typedef struct Tally {
        uint32_t relative[1 << SEEN_BITS], absolute[1 << SEEN_BITS];
        int gain;
} Tally;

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
static void tally_call(Tally *tally, uint32_t distance, uint32_t position, unsigned bits) {
        uint32_t mask = UINT32_MAX >> (32 - bits);

        tally->gain += seen_before(tally->absolute, (distance + position) & mask);
        tally->gain -= seen_before(tally->relative, distance & mask);
}

static void tally_x86(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 5 <= size; i++)
                if ((block[i] & 0xfe) == 0xe8 && (block[i + 4] == 0 || block[i + 4] == 0xff)) {
                        tally_call(tally, peek_le32(block + i + 1), i, 32);
                        i += 4;
                }
}

static void tally_powerpc(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4) {
                uint32_t word = peek_be32(block + i);
                if ((word & 0xfc000003) == 0x48000001)
                        tally_call(tally, word >> 2, i / 4, 24);
        }
}

/* Compilers put calls into the last of a bundle's three slots. */
static void tally_ia64(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 16 <= size; i += 16) {
                uint64_t slot = peek_le64(block + i + 8) >> 23;
                if ((block[i] & 0x10) && slot >> 37 == 5 && (slot >> 9 & 7) == 0)
                        tally_call(tally, slot >> 13, i / 16, 20);
        }
}

static void tally_arm(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4)
                if (block[i + 3] == 0xeb)
                        tally_call(tally, peek_le32(block + i), i / 4, 24);
}

static void tally_armthumb(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 2) {
                uint32_t word = peek_le32(block + i);
                if ((word & 0xf800f800) == 0xf800f000) {
                        tally_call(tally, (word & 0x7ff) << 11 | (word >> 16 & 0x7ff), i / 2, 22);
                        i += 2;
                }
        }
}

static void tally_sparc(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4) {
                uint32_t word = peek_be32(block + i);
                if (word >> 22 == 0x100 || word >> 22 == 0x1ff)
                        tally_call(tally, word, i / 4, 23);
        }
}

static void tally_arm64(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 4 <= size; i += 4) {
                uint32_t word = peek_le32(block + i);
                if (word >> 26 == 0x25)
                        tally_call(tally, word, i / 4, 26);
        }
}

/* JAL to the return register, and AUIPC with the JALR that completes it. */
static void tally_riscv(Tally *tally, const uint8_t *block, size_t size) {
        for (size_t i = 0; i + 8 <= size; i += 2) {
                uint32_t word = peek_le32(block + i), next = peek_le32(block + i + 4);

                if ((word & 0xfff) == 0x0ef)
                        tally_call(tally,
                                   (word >> 11 & 0x100000) | (word & 0xff000) | (word >> 9 & 0x800) |
                                           (word >> 20 & 0x7fe),
                                   i, 21);
                else if ((word & 0x7f) == 0x17 && (next & 0x7f) == 0x67)
                        tally_call(tally, (word & 0xfffff000) + ((int32_t) next >> 20), i, 32);
        }
}

static void (*const tallies[_BCJ_MAX])(Tally *tally, const uint8_t *block, size_t size) = {
        [BCJ_X86] = tally_x86,     [BCJ_POWERPC] = tally_powerpc,   [BCJ_IA64] = tally_ia64,
        [BCJ_ARM] = tally_arm,     [BCJ_ARMTHUMB] = tally_armthumb, [BCJ_SPARC] = tally_sparc,
        [BCJ_ARM64] = tally_arm64, [BCJ_RISCV] = tally_riscv,
};

Bcj bcj_choose(uint32_t allowed, const uint8_t *block, size_t size) {
        Bcj best = BCJ_NONE;
        int best_gain = GAIN_MIN;

        for (Bcj filter = 0; filter < _BCJ_MAX; filter++) {
                if (!(allowed & BCJ_BIT(filter)))
                        continue;

                Tally tally = {};
                tallies[filter](&tally, block, size);
                if (tally.gain > best_gain) {
                        best = filter;
                        best_gain = tally.gain;
                }
        }
        return best;
}
