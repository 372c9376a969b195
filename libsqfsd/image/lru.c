/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "image/lru.h"

void lru_init(Lru *lru, size_t item_size, size_t n_items_max) {
        *lru = (Lru){
                .item_size = item_size,
                .n_items_max = n_items_max,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .settled = PTHREAD_COND_INITIALIZER,
        };
}

void lru_done(Lru *lru) {
        for (LruItem *item = lru->newest, *older; item; item = older) {
                older = item->older;
                free(item);
        }
        hashmap_done(&lru->items);
}

static uint64_t hash_key(LruKey key) {
        return hash_bytes(&key, sizeof(key), 0);
}

static LruItem *find(const Lru *lru, LruKey key) {
        size_t cursor = 0;

        for (;;) {
                LruItem *item = VALUE_TO_PTR(hashmap_next(&lru->items, hash_key(key), &cursor));
                if (!item || (item->key.position == key.position && item->key.detail == key.detail))
                        return item;
        }
}

static void unlist(Lru *lru, LruItem *item) {
        *(item->newer ? &item->newer->older : &lru->newest) = item->older;
        *(item->older ? &item->older->newer : &lru->oldest) = item->newer;
}

static void forget(Lru *lru, LruItem *item) {
        hashmap_remove(&lru->items, hash_key(item->key), PTR_TO_VALUE(item));
}

static LruItem *add_unfilled(Lru *lru, LruKey key) {
        LruItem *item = lru->items.n >= lru->n_items_max ? lru->oldest : NULL;

        if (item) {
                unlist(lru, item);
                forget(lru, item);
        } else if (!(item = malloc(sizeof(*item) + lru->item_size)))
                return NULL;

        *item = (LruItem){ .lru = lru, .key = key, .n_holders = 1 };
        if (hashmap_add(&lru->items, hash_key(key), PTR_TO_VALUE(item)) < 0) {
                free(item);
                return NULL;
        }
        return item;
}

/* Returns 1 with a filled item, or 0 with one that the caller must fill. */
static int hold(Lru *lru, LruKey key, LruItem **ret) {
        LOCK_SCOPE(&lru->mutex);
        LruItem *item;

        while ((item = find(lru, key)) && !item->filled)
                pthread_cond_wait(&lru->settled, &lru->mutex);

        if (!item) {
                *ret = add_unfilled(lru, key);
                return *ret ? 0 : -ENOMEM;
        }

        if (item->n_holders++ == 0)
                unlist(lru, item);
        *ret = item;
        return 1;
}

int lru_get(Lru *lru, LruKey key, LruFill fill, const void *context, LruItem **ret, Error *error) {
        LruItem *item;
        int r;

        r = hold(lru, key, &item);
        if (r < 0)
                return error_oom(error);
        if (r == 0) {
                r = fill(context, item, error);

                LOCK_SCOPE(&lru->mutex);
                pthread_cond_broadcast(&lru->settled);
                if (r < 0) {
                        forget(lru, item);
                        free(item);
                        return r;
                }
                item->filled = true;
        }

        *ret = item;
        return 0;
}

void lru_release(LruItem *item) {
        Lru *lru = item->lru;
        LOCK_SCOPE(&lru->mutex);

        if (--item->n_holders > 0)
                return;

        item->newer = NULL;
        item->older = lru->newest;
        *(lru->newest ? &lru->newest->newer : &lru->oldest) = item;
        lru->newest = item;
}
