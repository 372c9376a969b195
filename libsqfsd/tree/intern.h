/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Interning: one copy of each distinct byte string. A zeroed table is empty. Not thread-safe. */

#include "base/arena.h"
#include "base/hashmap.h"

typedef struct InternTable {
        Arena arena;
        Hashmap strings; /* by the hash of the bytes */
} InternTable;

/* The table's copy of the bytes, with a NUL after it, or NULL when memory runs out. Two results are the same
 * address exactly when their bytes are equal. */
const void *intern_bytes(InternTable *table, const void *bytes, uint32_t size);

void intern_table_done(InternTable *table);
