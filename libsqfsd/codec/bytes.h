/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/bytes.h"

/* The top bits of a multiplicative hash. */
static inline uint32_t hash_word(uint32_t word, unsigned bits) {
        return word * 2654435761U >> (32 - bits);
}
