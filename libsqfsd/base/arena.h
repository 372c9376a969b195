/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* An allocator for many small objects that are all freed together. A zeroed arena is empty. Not
 * thread-safe. */

#include "base/macro.h"

typedef struct Arena {
        struct ArenaChunk *chunks;
        uint8_t *next;
        size_t left;
} Arena;

/* Zeroed and aligned to 8 bytes, or NULL. */
void *arena_alloc(Arena *arena, size_t size);

/* A copy with a NUL after it, or NULL. */
char *arena_copy(Arena *arena, const void *bytes, size_t size);

/* Makes `to` the owner of all that `from` holds. */
void arena_merge(Arena *to, Arena *from);

void arena_done(Arena *arena);
