/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/host-entry.h"

#define HOST_SYMLINKS_MAX 40 /* as in the kernel */

typedef struct HostWalk {
        bool foreign;
        int dirfd;
        char path[PATH_MAX]; /* what is left to resolve, from `dirfd` */
        unsigned n_links;
} HostWalk;

static int enter(HostWalk *walk, int from, const char *path) {
        /* A directory that may be written but not listed can only be opened as a path. */
        int fd = openat(from, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 && errno == EACCES)
                fd = openat(from, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
                return -errno;

        safe_close(TAKE_VALUE(walk->dirfd, fd));
        return 0;
}

/* The top is its own parent. The mount id tells it from a directory that is bound onto its own child. */
static int climb_to_top(HostWalk *walk) {
        const unsigned mask = STATX_INO | STATX_MNT_ID;

        for (;;) {
                struct statx here = {}, above = {};

                if (statx(walk->dirfd, "", AT_EMPTY_PATH, mask, &here) < 0 ||
                    statx(walk->dirfd, "..", 0, mask, &above) < 0)
                        return -errno;
                if (here.stx_ino == above.stx_ino && here.stx_mnt_id == above.stx_mnt_id &&
                    here.stx_dev_major == above.stx_dev_major && here.stx_dev_minor == above.stx_dev_minor)
                        return 0;

                int r = enter(walk, walk->dirfd, "..");
                if (r < 0)
                        return r;
        }
}

static void advance(HostWalk *walk, const char *rest) {
        rest += strspn(rest, "/");
        memmove(walk->path, rest, strlen(rest) + 1);
}

/* If `name` is a link, makes its target and then `rest`, which may be NULL, the path, and returns 1. */
static int expand_link(HostWalk *walk, const char *name, const char *rest) {
        char target[PATH_MAX];

        ssize_t size = readlinkat(walk->dirfd, name, target, sizeof(target) - 1);
        if (size < 0)
                return errno == EINVAL || errno == ENOENT ? 0 : -errno;
        if (++walk->n_links > HOST_SYMLINKS_MAX)
                return -ELOOP;

        /* This lets the kernel apply fs.protected_symlinks, which reading the link gets round. */
        if (fstatat(walk->dirfd, name, &(struct stat){}, 0) < 0 && errno == EACCES)
                return -EACCES;

        size_t room = sizeof(target) - size;
        if ((size_t) snprintf(target + size, room, "%s%s", rest ? "/" : "", rest ?: "") >= room)
                return -ENAMETOOLONG;
        strcpy(walk->path, target);
        return 1;
}

/* Returns 1 while there is more to do, and 0 once the path is one name that is no link. */
static int step(HostWalk *walk) {
        int r;

        if (walk->path[0] == '/' && (walk->foreign || !strchr(walk->path + 1, '/'))) {
                r = walk->foreign ? climb_to_top(walk) : enter(walk, AT_FDCWD, "/");
                advance(walk, walk->path);
                return r < 0 ? r : 1;
        }

        /* The kernel may resolve our own directories, and must for those in /proc. In a foreign path it
         * would take an absolute link from our root, so that goes one name at a time. */
        char *slash = walk->foreign ? strchr(walk->path, '/') : strrchr(walk->path, '/');
        if (!slash)
                return expand_link(walk, walk->path, NULL);

        *slash = '\0';
        r = walk->foreign ? expand_link(walk, walk->path, slash + 1) : 0;
        if (r != 0)
                return r;

        r = enter(walk, walk->dirfd, walk->path);
        advance(walk, slash + 1);
        return r < 0 ? r : 1;
}

static void host_walk_done(HostWalk *walk) {
        safe_close(walk->dirfd);
}

static int resolve(int dirfd, const char *path, bool foreign, HostEntry *ret) {
        _cleanup_(host_walk_done) HostWalk walk = { .foreign = foreign, .dirfd = -EBADF };

        if (!*path)
                return -ENOENT;
        if (strlen(path) >= sizeof(walk.path))
                return -ENAMETOOLONG;
        strcpy(walk.path, path);

        int r = enter(&walk, dirfd, !foreign && *path == '/' ? "/" : ".");
        while (r >= 0 && (r = step(&walk)) > 0)
                ;
        if (r < 0)
                return r;

        if (!*walk.path || strcmp(walk.path, ".") == 0 || strcmp(walk.path, "..") == 0)
                return -EISDIR;
        if (strlen(walk.path) > NAME_MAX)
                return -ENAMETOOLONG;

        ret->dirfd = TAKE_FD(walk.dirfd);
        strcpy(ret->name, walk.path);
        return 0;
}

int host_entry_from_path(const char *path, HostEntry *ret) {
        return resolve(AT_FDCWD, path, false, ret);
}

int host_entry_from_foreign(int dirfd, const char *name, HostEntry *ret) {
        return strchr(name, '/') ? -EINVAL : resolve(dirfd, name, true, ret);
}

void host_entry_done(HostEntry *entry) {
        entry->dirfd = safe_close(entry->dirfd);
}
