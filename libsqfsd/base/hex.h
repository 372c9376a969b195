/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/macro.h"

#define HEX_DIGITS "0123456789abcdef"

/* Writes 2 * `size` digits in lower case, and a NUL. */
static inline char *hex_encode(const uint8_t *bytes, size_t size, char *ret) {
        for (size_t i = 0; i < size; i++) {
                ret[2 * i] = HEX_DIGITS[bytes[i] >> 4];
                ret[2 * i + 1] = HEX_DIGITS[bytes[i] & 15];
        }
        ret[2 * size] = 0;
        return ret;
}
