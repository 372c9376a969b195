/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A bounded, thread-safe cache of equally sized buffers that drops the least recently used. Threads that
 * miss different keys fill them side by side; those that miss the same key wait for one of them. */

#include "base/cleanup.h"
#include "base/error.h"
#include "base/hashmap.h"

typedef struct LruKey {
        uint64_t position;
        uint64_t detail;
} LruKey;

typedef struct LruItem {
        struct Lru *lru;
        LruKey key;
        struct LruItem *newer, *older; /* while nobody holds it */
        unsigned n_holders;
        bool filled;

        /* Set by whoever fills it, and constant afterwards. */
        uint32_t size;
        uint32_t stored_size;
        _Alignas(uint64_t) uint8_t bytes[];
} LruItem;

typedef struct Lru {
        size_t item_size, n_items_max; /* items that are held can exceed the number */
        pthread_mutex_t mutex;
        pthread_cond_t settled;
        Hashmap items;
        LruItem *newest, *oldest;
} Lru;

/* Runs without the lock. A failure is not cached. */
typedef int (*LruFill)(const void *context, LruItem *item, Error *error);

void lru_init(Lru *lru, size_t item_size, size_t n_items_max);
void lru_done(Lru *lru);

/* The item stays until it is released. */
int lru_get(Lru *lru, LruKey key, LruFill fill, const void *context, LruItem **ret, Error *error);
void lru_release(LruItem *item);
DEFINE_CLEANUP(LruItem *, lru_release);
