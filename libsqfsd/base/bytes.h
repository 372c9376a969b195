/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Numbers at any alignment, in a given byte order. */

#include <endian.h>
#include <string.h>

#include "base/macro.h"

/* Comparing the bytes with themselves one further on is a fast way to see that all are equal. */
static inline bool bytes_all_equal(const uint8_t *bytes, size_t size, uint8_t value) {
        return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline uint16_t peek_le16(const uint8_t *bytes) {
        return bytes[0] | bytes[1] << 8;
}

static inline uint32_t peek_le32(const uint8_t *bytes) {
        uint32_t value;
        memcpy(&value, bytes, sizeof(value));
        return le32toh(value);
}

static inline uint64_t peek_le64(const uint8_t *bytes) {
        uint64_t value;
        memcpy(&value, bytes, sizeof(value));
        return le64toh(value);
}

static inline uint32_t peek_be32(const uint8_t *bytes) {
        return __builtin_bswap32(peek_le32(bytes));
}

static inline void poke_le32(uint8_t *bytes, uint32_t value) {
        value = htole32(value);
        memcpy(bytes, &value, sizeof(value));
}

static inline void poke_le64(uint8_t *bytes, uint64_t value) {
        value = htole64(value);
        memcpy(bytes, &value, sizeof(value));
}

static inline void poke_be32(uint8_t *bytes, uint32_t value) {
        poke_le32(bytes, __builtin_bswap32(value));
}
