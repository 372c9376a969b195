/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "image/buffer-cache.h"

void buffer_cache_init(BufferCache *cache, size_t buffer_size, size_t capacity) {
        *cache = (BufferCache){
                .buffer_size = buffer_size,
                .capacity = capacity,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .fill_ended = PTHREAD_COND_INITIALIZER,
        };
}

static CachedBuffer *buffer_of(LruEntry *entry) {
        return LRU_OBJECT(entry, CachedBuffer, entry);
}

static void free_buffer(LruEntry *entry) {
        free(buffer_of(entry));
}

void buffer_cache_done(BufferCache *cache) {
        lru_done(&cache->lru, free_buffer);
}

static CachedBuffer *add_unfilled(BufferCache *cache, LruKey key) {
        _cleanup_free_ CachedBuffer *buffer = buffer_of(lru_evict(&cache->lru, cache->capacity))
                                                      ?: malloc(sizeof(*buffer) + cache->buffer_size);
        if (!buffer)
                return NULL;

        *buffer = (CachedBuffer){ .cache = cache };
        return lru_add(&cache->lru, &buffer->entry, key) < 0 ? NULL : TAKE_PTR(buffer);
}

/* Returns 1 with a filled buffer, or 0 with one that the caller must fill. */
static int pin_buffer(BufferCache *cache, LruKey key, CachedBuffer **ret) {
        LOCK_SCOPE(&cache->mutex);
        CachedBuffer *buffer;

        while ((buffer = buffer_of(lru_find(&cache->lru, key))) && !buffer->filled)
                pthread_cond_wait(&cache->fill_ended, &cache->mutex);

        if (!buffer) {
                *ret = add_unfilled(cache, key);
                return *ret ? 0 : -ENOMEM;
        }

        lru_pin(&cache->lru, &buffer->entry);
        *ret = buffer;
        return 1;
}

int buffer_cache_get(BufferCache *cache,
                     LruKey key,
                     BufferFill fill,
                     const void *context,
                     CachedBuffer **ret,
                     Error *error) {
        CachedBuffer *buffer;
        int r;

        r = pin_buffer(cache, key, &buffer);
        if (r < 0)
                return error_oom(error);
        if (r == 0) {
                r = fill(context, buffer, error);

                LOCK_SCOPE(&cache->mutex);
                pthread_cond_broadcast(&cache->fill_ended);
                if (r < 0) {
                        lru_remove(&cache->lru, &buffer->entry);
                        free(buffer);
                        return r;
                }
                buffer->filled = true;
        }

        *ret = buffer;
        return 0;
}

void cached_buffer_release(CachedBuffer *buffer) {
        LOCK_SCOPE(&buffer->cache->mutex);

        lru_unpin(&buffer->cache->lru, &buffer->entry);
}
