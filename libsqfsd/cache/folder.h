/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The folder that holds the block cache, and its size. Any number of processes may share one.
 *
 *     DIR/blocks-v1/         private to its owner; the number is the format's version
 *     DIR/blocks-v1/KEY      an entry, named in hexadecimal; its time is that of its last use
 *     DIR/blocks-v1/ledger   the *size record*: the limit, and an upper bound on what the entries take
 *
 * Space is entered in the size record before it is used, so a process that dies leaves it too high, never
 * too low. Entries are counted only when it reaches the limit or is damaged. */

#include <time.h>

#include "base/error.h"
#include "base/hashmap.h"

#define CACHE_VERSION 1
#define CACHE_LIMIT_DEFAULT GIB(4)
#define CACHE_KEY_SIZE 32

typedef struct CacheUsage {
        uint64_t n_entries, bytes, limit;
} CacheUsage;

/* DIR when none is given: $CACHE_DIRECTORY, else /var/cache/sqfsd for root, else the user's XDG cache
 * folder. The caller frees it. */
int cache_default_path(char **ret, Error *error);

/* Opens DIR by its path, and makes it and its parents if asked to. Returns a descriptor. */
int cache_open_top(const char *path, bool create, Error *error);

/* Whether DIR holds nothing but the cache, in any version. */
bool cache_top_is_dedicated(int top_fd);

/* Opens the entries' folder in DIR, and refuses another user's. Returns a descriptor, which serves one
 * thread at a time. */
int cache_folder_open(int top_fd, const char *top_name, bool create, Error *error);

/* What an entry of this many bytes counts for. */
uint64_t cache_folder_cost(uint64_t size);

/* What one job may drop to make room, and has dropped. */
typedef struct Eviction {
        struct timespec spare_since; /* no entry used since then is dropped */
        Hashmap dropped;             /* the hashes of their names */
} Eviction;

/* Call it for each miss. If a job misses an entry that it dropped itself, the image is larger than the
 * cache, and the oldest entries are the very ones that the job needs next. Dropping more would turn those
 * hits into misses, so from then on it drops none. */
void eviction_note_miss(Eviction *eviction, const char *name);

/* Enters `cost` in the size record. Makes room by dropping the entries used least recently. Returns -EDQUOT
 * if that is not enough. */
int cache_folder_reserve(int fd, uint64_t cost, Eviction *eviction);

/* The limit stays until it is set again. Drops what is past it. */
int cache_folder_set_limit(int fd, uint64_t limit);

int cache_folder_measure(int fd, CacheUsage *ret);
int cache_folder_clear(int fd);
