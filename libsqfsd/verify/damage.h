/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/macro.h"

/* The parts of a file that a checksum has shown to be damaged, as a bit for each block. */
typedef struct DamageMap {
        uint64_t start; /* of block 0 */
        uint32_t block_size;
        uint64_t n_blocks;
        uint8_t *bits;
        uint64_t n_damaged, first;
} DamageMap;

/* Blocks are set in rising order. */
static inline void damage_map_set(DamageMap *map, uint64_t block) {
        map->bits[block / 8] |= 1 << block % 8;
        if (map->n_damaged++ == 0)
                map->first = block;
}

/* The map may be NULL. The range starts within it, and is not empty. */
static inline bool damage_map_touches(const DamageMap *map, uint64_t offset, uint64_t size) {
        if (!map || map->n_damaged == 0)
                return false;

        offset -= map->start;
        for (uint64_t block = offset / map->block_size;
             block < map->n_blocks && block * map->block_size < offset + size; block++)
                if (map->bits[block / 8] >> block % 8 & 1)
                        return true;
        return false;
}
