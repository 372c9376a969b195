/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/bytes.h"

static inline void poke_le64(uint8_t *bytes, uint64_t value) {
        poke_le32(bytes, value);
        poke_le32(bytes + 4, value >> 32);
}

/* The top bits of a multiplicative hash. */
static inline uint32_t hash_word(uint32_t word, unsigned bits) {
        return word * 2654435761U >> (32 - bits);
}
