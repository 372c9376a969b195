/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The bookkeeping of a cache that drops what was used least recently: entries by key, and their order of
 * use. The caller embeds an LruEntry in each of its objects, allocates and frees them, and does any locking.
 *
 * An entry that is in use is pinned: it can be found, but it is out of the order and is never evicted. So a
 * cache outgrows its capacity while more entries than that are pinned. Every operation takes constant time.
 * A zeroed Lru is empty. */

#include "base/hashmap.h"

/* Two numbers, so that an offset and a size fit. A key of one number is `(LruKey){ number }`. */
typedef struct LruKey {
        uint64_t id;
        uint64_t detail;
} LruKey;

typedef struct LruEntry {
        LruKey key;
        unsigned n_pins;
        struct LruEntry *newer, *older; /* while it is not pinned */
} LruEntry;

typedef struct Lru {
        Hashmap entries;
        LruEntry *newest, *oldest;
} Lru;

/* The object around an entry, or NULL for NULL. */
#define LRU_OBJECT(entry, type, member)                             \
        ({                                                          \
                LruEntry *entry_ = (entry);                         \
                entry_ ? CONTAINER_OF(entry_, type, member) : NULL; \
        })

/* Hands every entry, pinned or not, to `destroy`, and leaves the Lru empty. */
void lru_done(Lru *lru, void (*destroy)(LruEntry *entry));

/* NULL if there is none. Finding an entry does not count as using it. */
LruEntry *lru_find(const Lru *lru, LruKey key);

/* The key must be new. The entry starts with one pin. Returns 0 or -ENOMEM. */
_must_check_ int lru_add(Lru *lru, LruEntry *entry, LruKey key);

/* Takes an entry out, pinned or not. */
void lru_remove(Lru *lru, LruEntry *entry);

/* Makes room for one more: if there are `capacity` entries or more, takes out the oldest that is not pinned,
 * for the caller to reuse or free. NULL if there is room, or if all are pinned. */
LruEntry *lru_evict(Lru *lru, size_t capacity);

/* Pins are counted. When the last goes, the entry becomes the newest. */
void lru_pin(Lru *lru, LruEntry *entry);
void lru_unpin(Lru *lru, LruEntry *entry);

/* Make an entry the last, or the first, to be evicted. Neither does anything to one that is pinned. */
void lru_make_newest(Lru *lru, LruEntry *entry);
void lru_make_oldest(Lru *lru, LruEntry *entry);
