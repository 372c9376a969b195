/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "tree/intern.h"

typedef struct InternedString {
        uint32_t size;
        uint8_t bytes[];
} InternedString;

const void *intern_bytes(InternTable *table, const void *bytes, uint32_t size) {
        InternedString *string;

        if (size == 0)
                return "";

        uint64_t hash = hash_bytes(bytes, size, 0);
        for (size_t cursor = 0; (string = VALUE_TO_PTR(hashmap_next(&table->strings, hash, &cursor)));)
                if (string->size == size && memcmp(string->bytes, bytes, size) == 0)
                        return string->bytes;

        string = arena_alloc(&table->arena, sizeof(*string) + size + 1);
        if (!string || hashmap_add(&table->strings, hash, PTR_TO_VALUE(string)) < 0)
                return NULL;

        string->size = size;
        return memcpy(string->bytes, bytes, size);
}

void intern_table_done(InternTable *table) {
        hashmap_done(&table->strings);
        arena_done(&table->arena);
}
