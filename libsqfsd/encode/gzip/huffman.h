/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Prefix codes as deflate wants them: canonical, complete and of a limited length. */

#include "base/macro.h"
#include "encode/variant.h"

#define HUFFMAN_SYMBOLS_MAX 288
#define HUFFMAN_LENGTH_MAX 15

/* A symbol that does not occur gets length 0, but two symbols at least get a code: not every decoder takes
 * fewer. The counts must add up to less than 2^23. */
void huffman_lengths(const uint32_t *counts, size_t n_symbols, unsigned length_max, uint8_t *ret)
        VARIANT_SYMBOL(huffman_lengths);

/* The codes are reversed, ready to be written from the lowest bit up. */
void huffman_codes(const uint8_t *lengths, size_t n_symbols, uint16_t *ret) VARIANT_SYMBOL(huffman_codes);
