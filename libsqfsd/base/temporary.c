/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/temporary.h"

#define NAME_KEPT 200

/* A process that was killed lets go of its locks a moment after its sockets close. */
#define LOCK_TRIES 50
#define LOCK_PAUSE_USEC 5000

#define CREATE_TRIES 8

void temporary_name(const char *name, char ret[NAME_MAX + 1]) {
        if (snprintf(ret, NAME_MAX + 1, ".%s" TEMPORARY_SUFFIX, name) <= NAME_MAX)
                return;

        /* Some file systems refuse half a UTF-8 sequence. */
        int kept = NAME_KEPT;
        while (kept > NAME_KEPT - 3 && (name[kept] & 0xc0) == 0x80)
                kept--;
        (void) snprintf(ret, NAME_MAX + 1, ".%.*s-%016" PRIx64 TEMPORARY_SUFFIX, kept, name,
                        hash_bytes(name, strlen(name), 0));
}

int temporary_lock(int fd) {
        for (unsigned i = 0; i < LOCK_TRIES; i++) {
                if (flock(fd, LOCK_EX | LOCK_NB) >= 0)
                        return 0;
                if (errno != EWOULDBLOCK)
                        return -errno;
                (void) usleep(LOCK_PAUSE_USEC);
        }
        return -EBUSY;
}

/* Only the holder of the lock renames or removes the file, so for the holder the answer stays true. */
static bool has_name(int fd, int dirfd, const char *name) {
        struct stat held, named;

        return fstat(fd, &held) >= 0 && fstatat(dirfd, name, &named, AT_SYMLINK_NOFOLLOW) >= 0 &&
               held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

int temporary_remove_stale(int dirfd, const char *name) {
        const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
        char temporary[NAME_MAX + 1];
        struct stat status;

        temporary_name(name, temporary);
        if (fstatat(dirfd, temporary, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return errno == ENOENT ? 0 : -errno;
        if (!S_ISREG(status.st_mode))
                return -EEXIST;

        /* NFS grants an exclusive lock only to a writer. */
        _cleanup_close_ int fd = openat(dirfd, temporary, O_RDWR | flags);
        if (fd < 0 && errno == EACCES)
                fd = openat(dirfd, temporary, O_RDONLY | flags);
        if (fd < 0)
                return errno == ENOENT ? 0 : -errno;

        int r = temporary_lock(fd);
        if (r < 0)
                return r;
        if (!has_name(fd, dirfd, temporary))
                return 0;
        return unlinkat(dirfd, temporary, 0) < 0 ? -errno : 1;
}

int temporary_create(int dirfd, const char *name, mode_t mode) {
        char temporary[NAME_MAX + 1];

        temporary_name(name, temporary);
        for (unsigned i = 0; i < CREATE_TRIES; i++) {
                _cleanup_close_ int fd =
                        openat(dirfd, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
                if (fd < 0) {
                        int r = errno == EEXIST ? temporary_remove_stale(dirfd, name) : -errno;
                        if (r < 0)
                                return r;
                        continue;
                }

                /* Until it is locked, another process may take the file for stale. If locking fails for
                 * another reason, the file system has no locks, and then no process removes the file either.
                 */
                if (temporary_lock(fd) != -EBUSY && has_name(fd, dirfd, temporary))
                        return TAKE_FD(fd);
        }
        return -EBUSY;
}

static int open_nameless(const char *directory) {
        _cleanup_free_ char *path = NULL;

        int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
        if (fd >= 0)
                return fd;

        if (asprintf(&path, "%s/.sqfsd-XXXXXX", directory) < 0)
                return path = NULL, -ENOMEM;
        fd = mkostemp(path, O_CLOEXEC);
        if (fd < 0)
                return -errno;
        (void) unlink(path);
        return fd;
}

int temporary_open_scratch(const char **ret_place) {
        const char *const places[] = { secure_getenv("TMPDIR"), "/var/tmp", "/tmp" };
        int fd = -ENOENT;

        for (size_t i = 0; i < ELEMENTSOF(places) && fd < 0; i++) {
                if (!places[i] || !*places[i])
                        continue;

                fd = open_nameless(places[i]);
                if (ret_place)
                        *ret_place = places[i];
        }
        return fd;
}
