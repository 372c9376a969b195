/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/listing.h"
#include "cache/folder.h"

#define FOLDER_PREFIX "blocks-v"
#define FOLDER_NAME FOLDER_PREFIX "1"
#define SIZE_RECORD_NAME "ledger"
#define NAME_LENGTH (2 * CACHE_KEY_SIZE)
#define DISK_BLOCK_SIZE 4096

/* A process that is stopped while it holds the lock must not hold up a job. */
#define LOCK_TRIES 200
#define LOCK_PAUSE_USEC 5000

typedef struct CacheSizeRecord {
        uint64_t limit, used;
        uint64_t checksum;
} CacheSizeRecord;

#define USED_UNKNOWN UINT64_MAX

typedef struct ListedCacheEntry {
        int64_t used_at;
        uint64_t cost;
        char name[NAME_LENGTH + 1];
} ListedCacheEntry;

typedef ARRAY(ListedCacheEntry) ListedCacheEntries;

int cache_default_path(char **ret, Error *error) {
        const char *given = getenv("CACHE_DIRECTORY"), *xdg = getenv("XDG_CACHE_HOME"),
                   *home = getenv("HOME");
        int r;

        /* Under fakeroot or in a user namespace, root is an ordinary user after all. */
        bool is_root = geteuid() == 0 && access("/var/cache", W_OK) == 0;

        if (given && given[0] == '/')
                r = asprintf(ret, "%.*s", (int) strcspn(given, ":"), given);
        else if (is_root)
                r = asprintf(ret, "/var/cache/sqfsd");
        else if (xdg && xdg[0] == '/')
                r = asprintf(ret, "%s/sqfsd", xdg);
        else if (home && home[0] == '/')
                r = asprintf(ret, "%s/.cache/sqfsd", home);
        else
                return error_set(error, -ENOENT, "$HOME is not set; name a folder with --cache-dir");
        return r < 0 ? error_oom(error) : 0;
}

int cache_open_top(const char *path, bool create, Error *error) {
        _cleanup_free_ char *prefix = strdup(path);
        if (!prefix)
                return error_oom(error);

        int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT && create) {
                for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
                        *slash = '\0';
                        (void) mkdir(prefix, 0700);
                }
                if (mkdir(path, 0700) == 0 || errno == EEXIST)
                        fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        }
        return fd < 0 ? error_set_errno(error, -errno, "%s", path) : fd;
}

bool cache_top_is_dedicated(int top_fd) {
        _cleanup_(closedirp) DIR *top = listing_open(top_fd);

        for (const char *name; top && (name = listing_next(top));)
                if (strncmp(name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) != 0)
                        return false;
        return top;
}

/* Where the plain call is from the time of 16-bit ids. */
#ifdef SYS_geteuid32
#define SYS_GETEUID SYS_geteuid32
#else
#define SYS_GETEUID SYS_geteuid
#endif

int cache_folder_open(int top_fd, const char *top_name, bool create, Error *error) {
        struct statx status;

        if (create && mkdirat(top_fd, FOLDER_NAME, 0700) < 0 && errno != EEXIST)
                return error_set_errno(error, -errno, "%s/" FOLDER_NAME, top_name);

        _cleanup_close_ int fd =
                openat(top_fd, FOLDER_NAME, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        /* Whoever can write an entry chooses what goes into an image. The kernel is asked directly, because
         * under fakeroot libc says that this process is root, and that root owns every file. */
        if (fd < 0 || syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_UID | STATX_MODE, &status) < 0)
                return error_set_errno(error, -errno, "%s/" FOLDER_NAME, top_name);
        if (status.stx_uid != (uid_t) syscall(SYS_GETEUID))
                return error_set(error, -EPERM, "%s/" FOLDER_NAME " belongs to another user", top_name);
        if (status.stx_mode & (S_IWGRP | S_IWOTH))
                return error_set(error, -EPERM, "others can write to %s/" FOLDER_NAME "; remove it",
                                 top_name);
        if (status.stx_mode & (S_IRWXG | S_IRWXO))
                (void) fchmod(fd, 0700);
        return TAKE_FD(fd);
}

uint64_t cache_folder_cost(uint64_t size) {
        return ROUND_UP(MAX(size, 1), DISK_BLOCK_SIZE);
}

static int64_t to_nanoseconds(struct timespec time) {
        return CLAMP(time.tv_sec, 0, INT64_MAX / 1000000000 - 1) * INT64_C(1000000000) + time.tv_nsec;
}

static int list_entries(int fd, ListedCacheEntries *entries, uint64_t *ret_cost) {
        _cleanup_(closedirp) DIR *folder = listing_open(fd);
        if (!folder)
                return -errno;

        *ret_cost = 0;
        for (const char *name; (name = listing_next(folder));) {
                struct stat status;

                if (strspn(name, "0123456789abcdef") != NAME_LENGTH || name[NAME_LENGTH] ||
                    fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                        continue;

                ListedCacheEntry entry = { to_nanoseconds(status.st_mtim),
                                           cache_folder_cost(status.st_size) };

                /* After the clock has been set back, such an entry would never be the oldest. */
                if (status.st_mtime > time(NULL) + 1)
                        entry.used_at = 0;

                memcpy(entry.name, name, NAME_LENGTH);
                if (array_append(entries, entry) < 0)
                        return -ENOMEM;
                *ret_cost += entry.cost;
        }
        return 0;
}

static int compare_by_use(const void *a, const void *b) {
        return CMP(((const ListedCacheEntry *) a)->used_at, ((const ListedCacheEntry *) b)->used_at);
}

void eviction_note_miss(Eviction *eviction, const char *name) {
        if (hashmap_get(&eviction->dropped, hash_bytes(name, NAME_LENGTH, 0)))
                eviction->spare_since = (struct timespec){};
}

/* Counts the entries, and drops the oldest until they take `target` at most. `eviction` may be NULL. */
static int trim(int fd, CacheSizeRecord *record, uint64_t target, Eviction *eviction) {
        int64_t spare_since = eviction ? to_nanoseconds(eviction->spare_since) : INT64_MAX;
        _cleanup_array_ ListedCacheEntries entries = {};

        int r = list_entries(fd, &entries, &record->used);
        if (r < 0 || entries.n == 0)
                return r;

        qsort(entries.items, entries.n, sizeof(ListedCacheEntry), compare_by_use);
        for (const ListedCacheEntry *entry = entries.items; entry < entries.items + entries.n; entry++) {
                if (record->used <= target || entry->used_at >= spare_since)
                        break;
                if (unlinkat(fd, entry->name, 0) == 0 || errno == ENOENT)
                        record->used -= entry->cost;
                else if (errno != EISDIR)
                        return -errno;

                if (eviction &&
                    hashmap_add(&eviction->dropped, hash_bytes(entry->name, NAME_LENGTH, 0), true) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static uint64_t size_record_checksum(const CacheSizeRecord *stored) {
        return htole64(hash_bytes(stored, offsetof(CacheSizeRecord, checksum), CACHE_VERSION));
}

static CacheSizeRecord size_record_read(int fd) {
        _cleanup_close_ int file =
                openat(fd, SIZE_RECORD_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        CacheSizeRecord stored;

        if (file < 0 || read(file, &stored, sizeof(stored)) != sizeof(stored) ||
            stored.checksum != size_record_checksum(&stored))
                return (CacheSizeRecord){ CACHE_LIMIT_DEFAULT, USED_UNKNOWN };
        return (CacheSizeRecord){ le64toh(stored.limit), le64toh(stored.used) };
}

static int size_record_write(int fd, const CacheSizeRecord *record) {
        CacheSizeRecord stored = { htole64(record->limit), htole64(record->used) };
        int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

        _cleanup_close_ int file = openat(fd, SIZE_RECORD_NAME, flags, 0600);
        if (file < 0 && (errno == ELOOP || errno == ENXIO) && unlinkat(fd, SIZE_RECORD_NAME, 0) == 0)
                file = openat(fd, SIZE_RECORD_NAME, flags, 0600);
        if (file < 0)
                return -errno;

        stored.checksum = size_record_checksum(&stored);
        ssize_t n = pwrite(file, &stored, sizeof(stored), 0);
        if (n < 0)
                return -errno;
        return n == sizeof(stored) ? 0 : -ENOSPC;
}

static int lock(int fd) {
        for (int i = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; i++) {
                if (errno != EWOULDBLOCK)
                        return -errno;
                if (i == LOCK_TRIES)
                        return -EBUSY;
                (void) usleep(LOCK_PAUSE_USEC);
        }
        return fd;
}

static void unlockp(const int *fd) {
        if (*fd >= 0)
                (void) flock(*fd, LOCK_UN);
}

int cache_folder_reserve(int fd, uint64_t cost, Eviction *eviction) {
        _cleanup_(unlockp) int locked = lock(fd);
        if (locked < 0)
                return locked;

        CacheSizeRecord record = size_record_read(fd);
        if (cost > record.limit)
                return -EDQUOT;

        /* A tenth more is freed than needed, so that many builds share the cost of counting. */
        uint64_t room = record.limit - cost, target = room - room / 10;
        if (record.used > room) {
                int r = trim(fd, &record, target, eviction);
                if (r < 0)
                        return r;
        }
        if (record.used > room)
                return -EDQUOT;

        record.used += cost;
        return size_record_write(fd, &record);
}

int cache_folder_set_limit(int fd, uint64_t limit) {
        _cleanup_(unlockp) int locked = lock(fd);
        if (locked < 0)
                return locked;

        CacheSizeRecord record = size_record_read(fd);
        if (TAKE_VALUE(record.limit, limit) == limit && record.used != USED_UNKNOWN)
                return 0;

        int r = trim(fd, &record, limit, NULL);
        return r < 0 ? r : size_record_write(fd, &record);
}

int cache_folder_measure(int fd, CacheUsage *ret) {
        _cleanup_array_ ListedCacheEntries entries = {};
        uint64_t cost = 0;

        int r = list_entries(fd, &entries, &cost);
        if (r >= 0)
                *ret = (CacheUsage){ entries.n, cost, size_record_read(fd).limit };
        return r;
}

int cache_folder_clear(int fd) {
        _cleanup_(unlockp) int locked = lock(fd);
        if (locked < 0)
                return locked;

        CacheSizeRecord record = size_record_read(fd);
        int r = trim(fd, &record, 0, NULL);
        return r < 0 ? r : size_record_write(fd, &record);
}
