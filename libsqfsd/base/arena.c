/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/arena.h"
#include "base/cleanup.h"

#define CHUNK_SIZE KIB(64)

struct ArenaChunk {
        struct ArenaChunk *next;
        uint64_t bytes[];
};

static void *add_chunk(Arena *arena, size_t size) {
        struct ArenaChunk *chunk = calloc(1, sizeof(*chunk) + size);
        if (!chunk)
                return NULL;

        chunk->next = TAKE_VALUE(arena->chunks, chunk);
        return chunk->bytes;
}

void *arena_alloc(Arena *arena, size_t size) {
        if (size > SIZE_MAX / 2)
                return NULL;

        size = ROUND_UP(size ?: 1, sizeof(uint64_t));
        if (size > CHUNK_SIZE / 8)
                return add_chunk(arena, size);

        if (size > arena->left) {
                uint8_t *bytes = add_chunk(arena, CHUNK_SIZE);
                if (!bytes)
                        return NULL;
                arena->next = bytes;
                arena->left = CHUNK_SIZE;
        }

        arena->left -= size;
        return TAKE_VALUE(arena->next, arena->next + size);
}

char *arena_copy(Arena *arena, const void *bytes, size_t size) {
        char *copy = arena_alloc(arena, size + 1);

        return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
}

void arena_merge(Arena *to, Arena *from) {
        while (from->chunks) {
                struct ArenaChunk *chunk = TAKE_VALUE(from->chunks, from->chunks->next);
                chunk->next = TAKE_VALUE(to->chunks, chunk);
        }
        *from = (Arena){};
}

void arena_done(Arena *arena) {
        while (arena->chunks)
                free(TAKE_VALUE(arena->chunks, arena->chunks->next));
        *arena = (Arena){};
}
