/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Expands untrusted LZMA2 when all of the input, and room for all of the output, are there. */

#include "base/macro.h"

/* How far past the end of the data it may read: one symbol takes at most 21 bytes. */
#define LZMA2_OVERREAD 24

typedef struct Lzma2Block {
        const uint8_t *input; /* advanced past the end marker */
        const uint8_t *input_end;
        uint8_t *output;
        size_t capacity;
        uint32_t dictionary_size;
} Lzma2Block;

/* Returns the expanded size, or -1 if the data is damaged, too large, or resets its dictionary midway. */
int lzma2_decode(Lzma2Block *block);
