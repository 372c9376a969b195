/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <string.h>

#include "base/macro.h"

/* In the order in which its digits are written. */
typedef struct Uuid {
        uint8_t bytes[16];
} Uuid;

static inline Uuid uuid_from_bytes(const uint8_t *bytes) {
        Uuid uuid;

        memcpy(uuid.bytes, bytes, sizeof(uuid.bytes));
        return uuid;
}

static inline bool uuid_equal(Uuid a, Uuid b) {
        return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}
