/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/macro.h"

#define LZ4_GREEDY_HASH_BITS 13

typedef struct Lz4Greedy {
        uint32_t latest[1 << LZ4_GREEDY_HASH_BITS]; /* by hash: the last position that had it */
} Lz4Greedy;

/* Returns the compressed size, or 0 if that would not be below `size`. `acceleration` is liblz4's: from 1,
 * the first step between the positions that are tried. */
size_t lz4_greedy_compress(
        Lz4Greedy *greedy, const uint8_t *input, size_t size, uint8_t *output, unsigned acceleration);
