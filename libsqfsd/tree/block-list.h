/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A file's block list as it is held in memory.
 *
 * On disk the list has a 32-bit size word for each block: its stored size, and a bit that says whether it is
 * compressed. The word of a block of zeros is 0, so 100 GiB of holes take 100 MiB at a block size of 4K.
 * In memory one hole word stands for all the blocks of zeros in a row, and holds their number.
 *
 * Two hole words are never adjacent. So equal files have equal lists, and a list is at most twice as long as
 * its data blocks, plus one. A list has no end mark: it ends when the file's blocks are covered. */

#include "base/array.h"
#include "base/limits.h"

/* No size word has this bit, since a block has at most 1 MiB. */
#define WORD_HOLE (UINT32_C(1) << 31)

static_assert(LIMIT_FILE_BLOCKS < WORD_HOLE, "a hole word can count all of a file's blocks");

/* The lists of any number of files, one after the other. */
typedef ARRAY(uint32_t) BlockLists;

static inline bool word_is_hole(uint32_t word) {
        return word & WORD_HOLE;
}

/* How many of the file's blocks a word stands for. */
static inline uint32_t word_n_blocks(uint32_t word) {
        return word_is_hole(word) ? word & ~WORD_HOLE : 1;
}

/* Adds a size word or a hole word to the last list, which starts at `first_word`. Returns 0 or -ENOMEM. */
static inline int block_list_append(BlockLists *lists, size_t first_word, uint32_t word) {
        if (!word_is_hole(word) || lists->n == first_word || !word_is_hole(lists->items[lists->n - 1]))
                return array_append(lists, word);

        lists->items[lists->n - 1] += word_n_blocks(word);
        return 0;
}
