/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A bounded cache of equally sized buffers that threads share. Threads that miss different keys fill them
 * side by side; those that miss the same key wait for the first of them. */

#include "base/cleanup.h"
#include "base/error.h"
#include "base/lru.h"

typedef struct CachedBuffer {
        LruEntry entry;
        struct BufferCache *cache;
        bool filled;

        /* Set by whoever fills it, and constant afterwards. */
        uint32_t size;
        uint32_t stored_size;
        _Alignas(uint64_t) uint8_t bytes[];
} CachedBuffer;

typedef struct BufferCache {
        size_t buffer_size, capacity; /* buffers that are in use can exceed the capacity */
        pthread_mutex_t mutex;
        pthread_cond_t fill_ended;
        Lru lru;
} BufferCache;

/* Runs without the lock. A failure is not cached. */
typedef int (*BufferFill)(const void *context, CachedBuffer *buffer, Error *error);

void buffer_cache_init(BufferCache *cache, size_t buffer_size, size_t capacity);
void buffer_cache_done(BufferCache *cache);

/* The buffer stays until it is released. */
int buffer_cache_get(BufferCache *cache,
                     LruKey key,
                     BufferFill fill,
                     const void *context,
                     CachedBuffer **ret,
                     Error *error);
void cached_buffer_release(CachedBuffer *buffer);
DEFINE_CLEANUP(CachedBuffer *, cached_buffer_release);
