/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Open addressing with linear probing, at most three quarters full. A value of 0 marks a free slot. */

#include <sys/random.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/hashmap.h"

/* Not through xxh_x86dispatch.h, which picks AVX-512. An older Xeon lowers its clock for a while after such
 * instructions, and the codec that runs next loses 12% to 21%, far more than the hash gains. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
        return XXH3_64bits_withSeed(bytes, size, seed);
}

/* Two rounds of multiplying and folding spread every bit of the key over the low ones. */
static size_t first_slot_of(const Hashmap *map, uint64_t key) {
        key = (key ^ map->seed) * UINT64_C(0x9e3779b97f4a7c15);
        key = (key ^ key >> 32) * UINT64_C(0xd6e8feb86659fd93);
        return (key ^ key >> 32) & (map->capacity - 1);
}

static void place(Hashmap *map, struct HashmapSlot slot) {
        size_t i = first_slot_of(map, slot.key);

        while (map->slots[i].value != 0)
                i = (i + 1) & (map->capacity - 1);
        map->slots[i] = slot;
        map->n++;
}

static int grow(Hashmap *map) {
        Hashmap grown = { .capacity = map->capacity * 2 ?: 16, .seed = map->seed };

        grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
        if (!grown.slots)
                return -ENOMEM;
        if (grown.seed == 0 && getrandom(&grown.seed, sizeof(grown.seed), GRND_NONBLOCK) < 0)
                grown.seed = PTR_TO_VALUE(grown.slots);

        for (size_t i = 0; i < map->capacity; i++)
                if (map->slots[i].value != 0)
                        place(&grown, map->slots[i]);

        free(map->slots);
        *map = grown;
        return 0;
}

int hashmap_add(Hashmap *map, uint64_t key, uint64_t value) {
        assert(value != 0);

        if (map->n >= map->capacity / 4 * 3 && grow(map) < 0)
                return -ENOMEM;

        place(map, (struct HashmapSlot){ key, value });
        return 0;
}

uint64_t hashmap_next(const Hashmap *map, uint64_t key, size_t *cursor) {
        if (map->n == 0)
                return 0;

        for (size_t first = first_slot_of(map, key);;) {
                const struct HashmapSlot *slot = &map->slots[(first + (*cursor)++) & (map->capacity - 1)];
                if (slot->value == 0 || slot->key == key)
                        return slot->value;
        }
}

void hashmap_remove(Hashmap *map, uint64_t key, uint64_t value) {
        size_t cursor = 0, mask = map->capacity - 1;

        for (uint64_t found = 0; found != value;) {
                found = hashmap_next(map, key, &cursor);
                if (found == 0)
                        return;
        }

        /* A search stops at a free slot. So each later entry of the run whose search would cross the freed
         * slot moves into it, and frees its own. */
        size_t gap = (first_slot_of(map, key) + cursor - 1) & mask;
        for (size_t i = (gap + 1) & mask; map->slots[i].value != 0; i = (i + 1) & mask)
                if (((i - first_slot_of(map, map->slots[i].key)) & mask) >= ((i - gap) & mask)) {
                        map->slots[gap] = map->slots[i];
                        gap = i;
                }
        map->slots[gap].value = 0;
        map->n--;
}

void hashmap_done(Hashmap *map) {
        free(map->slots);
        *map = (Hashmap){};
}

int inode_set_add(Hashmap *set, uint64_t device, uint64_t number) {
        /* A value cannot be 0, and no device has all bits set. */
        return inode_set_has(set, device, number) || ~device == 0 ? 0 : hashmap_add(set, number, ~device);
}

bool inode_set_has(const Hashmap *set, uint64_t device, uint64_t number) {
        uint64_t value;

        for (size_t cursor = 0; (value = hashmap_next(set, number, &cursor));)
                if (value == ~device)
                        return true;
        return false;
}
