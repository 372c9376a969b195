/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include "base/digest.h"
#include "base/hex.h"
#include "cache/cache.h"
#include "cache/sha256-pair.h"

/* Space is reserved in steps that grow up to this, so that few entries have to lock the folder. */
#define RESERVATION_MAX MIB(4)

/* Left free for an image's tables, and for an image whose source has no known size. */
#define HEADROOM MIB(16)
#define HEADROOM_UNKNOWN GIB(1)

/* An entry is this, little-endian, and then the compressed block. It is never synced: the checksum tells
 * one that is cut, half written, damaged or under another's name. */
typedef struct CacheEntryHeader {
        uint32_t version;
        uint32_t size;
        uint64_t checksum;
} CacheEntryHeader;

typedef struct CacheEntryName {
        char text[2 * CACHE_KEY_SIZE + 1];
} CacheEntryName;

struct Cache {
        int fd;
        char *name;
        Report *report;
        Digest after_fingerprint;
        bool beside_image;

        Eviction eviction;
        uint64_t written;  /* what this job has added */
        uint64_t reserved; /* what it has entered in the size record and not used yet */
        bool closed_to_writes;
};

void cache_warn_unusable(Report *report, const Error *error) {
        report_note(report, "cache", WARNING_CACHE_UNUSABLE, sqfsd_error_message(error));
}

static void stop_writing(Cache *cache, int code) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        if (code == -EDQUOT)
                (void) error_set(&error, code, "%s is full; --cache-size sets its limit", cache->name);
        else
                (void) error_set_errno(&error, code, "%s", cache->name);

        report_note(cache->report, "cache", "not every block was added to the cache",
                    sqfsd_error_message(&error));
        cache->closed_to_writes = true;
}

Cache *cache_open(const CacheSettings *settings, Report *report) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        struct stat status;

        _cleanup_(cache_freep) Cache *cache = calloc(1, sizeof(*cache));
        if (!cache)
                return NULL;

        cache->report = report;
        cache->fd = cache_folder_open(settings->top_fd, settings->top_name, true, &error);
        if (cache->fd < 0 || digest_init(&cache->after_fingerprint, DIGEST_SHA256, &error) < 0) {
                cache_warn_unusable(report, &error);
                return NULL;
        }
        digest_add(&cache->after_fingerprint, settings->fingerprint, strlen(settings->fingerprint) + 1);

        cache->name = strdup(settings->top_name);
        if (!cache->name)
                return NULL;

        /* Files are stamped by the coarse clock. */
        (void) clock_gettime(CLOCK_REALTIME_COARSE, &cache->eviction.spare_since);
        cache->beside_image = fstat(cache->fd, &status) == 0 && status.st_dev == settings->image_device;

        int r = settings->limit >= 0 ? cache_folder_set_limit(cache->fd, settings->limit) : 0;
        if (r < 0)
                stop_writing(cache, r);
        return TAKE_PTR(cache);
}

Cache *cache_free(Cache *cache) {
        if (cache) {
                safe_close(cache->fd);
                hashmap_done(&cache->eviction.dropped);
                free(cache->name);
                free(cache);
        }
        return NULL;
}

/* SHA-256 over the fingerprint and the block. A faster hash would let a crafted file take another's place.
 */
void cache_key(const Cache *cache, const void *plain, size_t size, CacheKey *ret) {
        Digest digest = cache->after_fingerprint;

        digest_add(&digest, plain, size);
        digest_finish(&digest, ret->bytes);
}

void cache_key_pair(const Cache *cache, const struct iovec plain[static 2], CacheKey *const ret[static 2]) {
        Digest digests[2] = { cache->after_fingerprint, cache->after_fingerprint };

        sha256_add_pair(digests, plain);
        digest_finish(&digests[0], ret[0]->bytes);
        digest_finish(&digests[1], ret[1]->bytes);
}

static CacheEntryName entry_name(const CacheKey *key) {
        CacheEntryName name;

        hex_encode(key->bytes, CACHE_KEY_SIZE, name.text);
        return name;
}

static CacheEntryHeader entry_header(const CacheKey *key, const void *compressed, size_t size) {
        uint64_t checksum = hash_bytes(compressed, size, hash_bytes(key, sizeof(*key), 0));

        return (CacheEntryHeader){ htole32(CACHE_VERSION), htole32(size), htole64(checksum) };
}

int cache_get(Cache *cache, const CacheKey *key, void *output, size_t plain_size) {
        CacheEntryName name = entry_name(key);
        CacheEntryHeader found;

        _cleanup_close_ int fd =
                openat(cache->fd, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT) {
                eviction_note_miss(&cache->eviction, name.text);
                return -ENOENT;
        }

        struct iovec parts[] = { { &found, sizeof(found) }, { output, plain_size - 1 } };
        ssize_t size = (fd < 0 ? -1 : readv(fd, parts, ELEMENTSOF(parts))) - (ssize_t) sizeof(found);
        if (size >= 0) {
                CacheEntryHeader expected = entry_header(key, output, size);

                if (memcmp(&found, &expected, sizeof(found)) == 0) {
                        (void) futimens(fd, NULL);
                        return size;
                }
        }

        (void) unlinkat(cache->fd, name.text, 0);
        return -ENOENT;
}

/* The rest of the image can be no larger than the rest of its source, but for the tables. */
static bool image_needs_the_space(const Cache *cache, uint64_t cost) {
        uint64_t total = cache->report->bytes_total, done = cache->report->bytes_done;
        uint64_t needed = total > 0 ? total - MIN(done, total) + HEADROOM : HEADROOM_UNKNOWN;
        struct statvfs disk;

        return cache->beside_image && fstatvfs(cache->fd, &disk) == 0 && disk.f_blocks > 0 &&
               (uint64_t) disk.f_bavail * disk.f_frsize < needed + cost;
}

/* Takes the space for one entry out of the reservation, which it renews when that is used up. */
static int take_space(Cache *cache, uint64_t cost) {
        if (cache->reserved < cost) {
                uint64_t step = MAX(cost, MIN(cache->written / 16, RESERVATION_MAX));

                if (image_needs_the_space(cache, step))
                        return -ENOSPC;

                int r = cache_folder_reserve(cache->fd, step, &cache->eviction);
                if (r < 0)
                        return r;
                cache->reserved += step;
        }

        cache->reserved -= cost;
        cache->written += cost;
        return 0;
}

static int write_entry(const Cache *cache, const CacheKey *key, const void *compressed, size_t size) {
        CacheEntryName name = entry_name(key);
        CacheEntryHeader header = entry_header(key, compressed, size);
        struct iovec parts[] = { { &header, sizeof(header) }, { (void *) compressed, size } };

        _cleanup_close_ int fd = openat(cache->fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
                return errno == EEXIST ? 0 : -errno;

        ssize_t n = writev(fd, parts, ELEMENTSOF(parts));
        if (n == (ssize_t) (sizeof(header) + size))
                return 0;

        int r = n < 0 ? -errno : -ENOSPC;
        (void) unlinkat(cache->fd, name.text, 0);
        return r;
}

void cache_put(Cache *cache, const CacheKey *key, const void *compressed, size_t size) {
        if (cache->closed_to_writes)
                return;

        int r = take_space(cache, cache_folder_cost(sizeof(CacheEntryHeader) + size));
        if (r >= 0)
                r = write_entry(cache, key, compressed, size);
        if (r < 0)
                stop_writing(cache, r);
}
