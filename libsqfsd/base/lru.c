/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/lru.h"

static uint64_t hash_key(LruKey key) {
        return hash_bytes(&key, sizeof(key), 0);
}

static void list_remove(Lru *lru, LruEntry *entry) {
        *(entry->newer ? &entry->newer->older : &lru->newest) = entry->older;
        *(entry->older ? &entry->older->newer : &lru->oldest) = entry->newer;
}

/* Between two neighbours, of which NULL stands for the end of the list. */
static void list_insert(Lru *lru, LruEntry *entry, LruEntry *older, LruEntry *newer) {
        entry->older = older;
        entry->newer = newer;
        *(newer ? &newer->older : &lru->newest) = entry;
        *(older ? &older->newer : &lru->oldest) = entry;
}

void lru_done(Lru *lru, void (*destroy)(LruEntry *entry)) {
        for (size_t i = 0; i < lru->entries.capacity; i++)
                if (lru->entries.slots[i].value != 0)
                        destroy(VALUE_TO_PTR(lru->entries.slots[i].value));

        hashmap_done(&lru->entries);
        *lru = (Lru){};
}

LruEntry *lru_find(const Lru *lru, LruKey key) {
        uint64_t hash = hash_key(key);

        for (size_t cursor = 0;;) {
                LruEntry *entry = VALUE_TO_PTR(hashmap_next(&lru->entries, hash, &cursor));
                if (!entry || (entry->key.id == key.id && entry->key.detail == key.detail))
                        return entry;
        }
}

int lru_add(Lru *lru, LruEntry *entry, LruKey key) {
        *entry = (LruEntry){ .key = key, .n_pins = 1 };
        return hashmap_add(&lru->entries, hash_key(key), PTR_TO_VALUE(entry));
}

void lru_remove(Lru *lru, LruEntry *entry) {
        if (entry->n_pins == 0)
                list_remove(lru, entry);
        hashmap_remove(&lru->entries, hash_key(entry->key), PTR_TO_VALUE(entry));
}

LruEntry *lru_evict(Lru *lru, size_t capacity) {
        LruEntry *entry = lru->entries.n >= capacity ? lru->oldest : NULL;

        if (entry)
                lru_remove(lru, entry);
        return entry;
}

void lru_pin(Lru *lru, LruEntry *entry) {
        if (entry->n_pins++ == 0)
                list_remove(lru, entry);
}

void lru_unpin(Lru *lru, LruEntry *entry) {
        assert(entry->n_pins > 0);

        if (--entry->n_pins == 0)
                list_insert(lru, entry, lru->newest, NULL);
}

void lru_make_newest(Lru *lru, LruEntry *entry) {
        if (entry->n_pins == 0) {
                list_remove(lru, entry);
                list_insert(lru, entry, lru->newest, NULL);
        }
}

void lru_make_oldest(Lru *lru, LruEntry *entry) {
        if (entry->n_pins == 0) {
                list_remove(lru, entry);
                list_insert(lru, entry, NULL, lru->oldest);
        }
}
