/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* ftw(3) and nftw(3), for a walk that starts in the image. glibc's would not come through this library. */

#include "preload/preload.h"

#include <dirent.h>
#include <ftw.h>
#include <search.h>

typedef struct FtwWalk {
        __nftw_func_t visit;
        __ftw_func_t visit_simply;
        int flags, start_fd;
        dev_t device;
        void *seen; /* the directories, if links are followed */
        char path[PATH_MAX];
} FtwWalk;

static int report(FtwWalk *walk, const struct stat *status, int type, struct FTW *position) {
        if (walk->visit)
                return walk->visit(walk->path, status, type, position);
        return walk->visit_simply(walk->path, status, type == FTW_SLN ? FTW_NS : type);
}

static int compare_inodes(const void *a, const void *b) {
        return memcmp(a, b, sizeof(HostInode));
}

/* Returns 1 if the directory is new, else 0, or -1. */
static int note_directory(FtwWalk *walk, const struct stat *status) {
        if (walk->flags & FTW_PHYS)
                return 1;

        _cleanup_free_ HostInode *inode = malloc(sizeof(*inode));
        if (!inode)
                return -1;

        *inode = HOST_INODE(status);
        HostInode **found = tsearch(inode, &walk->seen, compare_inodes);
        return !found ? -1 : *found == inode && TAKE_PTR(inode);
}

/* To the directory that the first `size` bytes of the path name. */
static int change_to(FtwWalk *walk, size_t size) {
        if (!(walk->flags & FTW_CHDIR))
                return 0;

        _cleanup_free_ char *path = strndup(walk->path, size);
        return !path || fchdir(walk->start_fd) < 0 ? -1 : size > 0 ? chdir(path) : 0;
}

static bool asks_for(const FtwWalk *walk, int result, int action) {
        return walk->flags & FTW_ACTIONRETVAL && result == action;
}

static int is_child(const struct dirent *entry) {
        return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int walk_entry(FtwWalk *walk, struct FTW position);

static int walk_children(FtwWalk *walk, struct dirent **entries, int n, int level) {
        size_t size = strlen(walk->path), base = size + (walk->path[size - 1] != '/');

        int r = change_to(walk, size);
        for (int i = 0; r == 0 && i < n; i++) {
                if (base + strlen(entries[i]->d_name) >= sizeof(walk->path))
                        return fail(ENAMETOOLONG);

                walk->path[base - 1] = '/';
                strcpy(walk->path + base, entries[i]->d_name);
                r = walk_entry(walk, (struct FTW){ base, level });
        }
        walk->path[size] = '\0';
        return asks_for(walk, r, FTW_SKIP_SIBLINGS) ? 0 : r;
}

static int walk_directory(FtwWalk *walk, const struct stat *status, struct FTW position) {
        _cleanup_free_ struct dirent **entries = NULL;

        int n = scandirat(walk->start_fd, walk->path, &entries, is_child, NULL);
        if (n < 0)
                return errno == EACCES ? report(walk, status, FTW_DNR, &position) : -1;

        int r = walk->flags & FTW_DEPTH ? 0 : report(walk, status, FTW_D, &position);
        if (r == 0)
                r = walk_children(walk, entries, n, position.level + 1);
        if (r == 0 && walk->flags & FTW_DEPTH)
                r = report(walk, status, FTW_DP, &position);

        while (n > 0)
                free(entries[--n]);
        return change_to(walk, position.base) ?: r;
}

static int classify(const FtwWalk *walk, struct stat *ret) {
        if (fstatat(walk->start_fd, walk->path, ret, walk->flags & FTW_PHYS ? AT_SYMLINK_NOFOLLOW : 0) == 0)
                return S_ISDIR(ret->st_mode) ? FTW_D : S_ISLNK(ret->st_mode) ? FTW_SL : FTW_F;
        if (errno != ENOENT && errno != EACCES)
                return -1;
        return fstatat(walk->start_fd, walk->path, ret, AT_SYMLINK_NOFOLLOW) == 0 ? FTW_SLN : FTW_NS;
}

static int walk_entry(FtwWalk *walk, struct FTW position) {
        struct stat status = {};

        int type = classify(walk, &status);
        if (type < 0 || (type == FTW_NS && position.level == 0))
                return -1;
        if (position.level == 0)
                walk->device = status.st_dev;
        if (walk->flags & FTW_MOUNT && type != FTW_NS && status.st_dev != walk->device)
                return 0;

        int r = type == FTW_D ? note_directory(walk, &status) : 1;
        if (r > 0)
                r = type == FTW_D ? walk_directory(walk, &status, position)
                                  : report(walk, &status, type, &position);
        return asks_for(walk, r, FTW_SKIP_SUBTREE) ? 0 : r;
}

static int walk_tree(FtwWalk *walk, const char *path) {
        size_t size = strlen(path);

        while (size > 1 && path[size - 1] == '/')
                size--;
        memcpy(walk->path, path, size);

        const char *slash = strrchr(walk->path, '/');
        struct FTW position = { .base = slash ? slash + 1 - walk->path : 0 };

        walk->start_fd = walk->flags & FTW_CHDIR ? open(".", O_PATH | O_CLOEXEC) : AT_FDCWD;
        int r = walk->start_fd == -1 ? -1 : change_to(walk, position.base) ?: walk_entry(walk, position);
        if (walk->start_fd >= 0 && fchdir(walk->start_fd) < 0)
                r = -1;

        safe_close(walk->start_fd);
        tdestroy(walk->seen, free);
        return asks_for(walk, r, FTW_SKIP_SIBLINGS) ? 0 : r;
}

WRAPPER int nftw(const char *path, __nftw_func_t visit, int n_descriptors, int flags) {
        if (!touches_image(AT_FDCWD, path))
                return NEXT(nftw)(path, visit, n_descriptors, flags);
        return walk_tree(&(FtwWalk){ .visit = visit, .flags = flags }, path);
}

WRAPPER int ftw(const char *path, __ftw_func_t visit, int n_descriptors) {
        if (!touches_image(AT_FDCWD, path))
                return NEXT(ftw)(path, visit, n_descriptors);
        return walk_tree(&(FtwWalk){ .visit_simply = visit }, path);
}
