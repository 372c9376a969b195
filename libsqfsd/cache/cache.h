/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Compressed blocks kept between builds, as one job sees them. Whatever is wrong with the cache is a miss
 * or, at worst, a warning: it never changes an image or fails a job. */

#include <sys/types.h>
#include <sys/uio.h>

#include "base/report.h"
#include "cache/folder.h"

typedef struct Cache Cache;

typedef struct CacheKey {
        uint8_t bytes[CACHE_KEY_SIZE];
} CacheKey;

typedef struct CacheSettings {
        int top_fd;
        const char *top_name;
        int64_t limit;           /* negative to leave it as it is */
        const char *fingerprint; /* all that affects a compressed block, beside its bytes */
        dev_t image_device;      /* on it, the image's need for space comes first */
} CacheSettings;

/* NULL, after a warning, if the cache cannot be used. */
Cache *cache_open(const CacheSettings *settings, Report *report);
Cache *cache_free(Cache *cache);
DEFINE_CLEANUP(Cache *, cache_free);

void cache_warn_unusable(Report *report, const Error *error);

/* These do no I/O, and may run on many threads at once. Two keys at a time are faster. The rest is for one
 * thread. */
void cache_key(const Cache *cache, const void *plain, size_t size, CacheKey *ret);
void cache_key_pair(const Cache *cache, const struct iovec plain[static 2], CacheKey *const ret[static 2]);

/* Returns what encoder_compress() did for the block, or -ENOENT. `output` has room for `plain_size`. */
int cache_get(Cache *cache, const CacheKey *key, void *output, size_t plain_size);

/* A size of 0 records that the block is stored raw. */
void cache_put(Cache *cache, const CacheKey *key, const void *compressed, size_t size);
