/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A hash table from a 64-bit key to any number of non-zero values, at 21 to 43 bytes a value. The key is a
 * number, or the hash of a larger key, in which case the caller compares each value that it finds.
 * A zeroed table is empty. Not thread-safe. */

#include "base/macro.h"

typedef struct Hashmap {
        struct HashmapSlot {
                uint64_t key;
                uint64_t value;
        } * slots;
        size_t n, capacity;
        uint64_t seed; /* random, so that no input can be made to pile its keys up */
} Hashmap;

/* Does not replace values that are there. Returns 0 or -ENOMEM. */
_must_check_ int hashmap_add(Hashmap *map, uint64_t key, uint64_t value);

/* The key's next value in no fixed order, or 0 after the last. The cursor starts at 0. */
uint64_t hashmap_next(const Hashmap *map, uint64_t key, size_t *cursor);

void hashmap_remove(Hashmap *map, uint64_t key, uint64_t value);
void hashmap_done(Hashmap *map);

static inline uint64_t hashmap_get(const Hashmap *map, uint64_t key) {
        return hashmap_next(map, key, &(size_t){ 0 });
}

/* A table can serve as a set of the host's inodes. */
_must_check_ int inode_set_add(Hashmap *set, uint64_t device, uint64_t number);
bool inode_set_has(const Hashmap *set, uint64_t device, uint64_t number);

#define PTR_TO_VALUE(pointer) ((uint64_t) (uintptr_t) (pointer))
#define VALUE_TO_PTR(value) ((void *) (uintptr_t) (value))

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
