/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Making, moving and removing names. */

#include "preload/preload.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

WRAPPER int mkdirat(int dirfd, const char *path, mode_t mode) {
        CALL(call, dirfd, path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_CREATE,
             .mode = S_IFDIR | (mode & 01777));

        return SERVE_OR(&call, NEXT(mkdirat)(call.dirfd, call.path, mode));
}

WRAPPER int mkdir(const char *path, mode_t mode) {
        return mkdirat(AT_FDCWD, path, mode);
}

WRAPPER int mknodat(int dirfd, const char *path, mode_t mode, dev_t device) {
        CALL(call, dirfd, path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_CREATE,
             .mode = mode & S_IFMT ? mode : mode | S_IFREG, .number = device);

        if (S_ISDIR(mode) || S_ISLNK(mode))
                return fail(S_ISDIR(mode) ? EPERM : EINVAL);
        return SERVE_OR(&call, NEXT(mknodat)(call.dirfd, call.path, mode, device));
}

WRAPPER int mknod(const char *path, mode_t mode, dev_t device) {
        return mknodat(AT_FDCWD, path, mode, device);
}

/* Programs that were built before glibc 2.33 call these. */
int __xmknod(int version, const char *path, mode_t mode, const dev_t *device);
int __xmknodat(int version, int dirfd, const char *path, mode_t mode, const dev_t *device);

WRAPPER int __xmknod(_unused_ int version, const char *path, mode_t mode, const dev_t *device) {
        return mknod(path, mode, *device);
}

WRAPPER int __xmknodat(_unused_ int version, int dirfd, const char *path, mode_t mode, const dev_t *device) {
        return mknodat(dirfd, path, mode, *device);
}

WRAPPER int mkfifoat(int dirfd, const char *path, mode_t mode) {
        return mknodat(dirfd, path, mode | S_IFIFO, 0);
}

WRAPPER int mkfifo(const char *path, mode_t mode) {
        return mkfifoat(AT_FDCWD, path, mode);
}

WRAPPER int symlinkat(const char *target, int dirfd, const char *path) {
        CALL(call, dirfd, path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_CREATE, .mode = S_IFLNK | 0777);

        call.text = target;
        return SERVE_OR(&call, NEXT(symlinkat)(target, call.dirfd, call.path));
}

WRAPPER int symlink(const char *target, const char *path) {
        return symlinkat(target, AT_FDCWD, path);
}

WRAPPER int unlinkat(int dirfd, const char *path, int flags) {
        CALL(call, dirfd, path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_REMOVE, .flags = flags);

        return SERVE_OR(&call, NEXT(unlinkat)(call.dirfd, call.path, flags));
}

WRAPPER int unlink(const char *path) {
        return unlinkat(AT_FDCWD, path, 0);
}

WRAPPER int rmdir(const char *path) {
        return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

WRAPPER int remove(const char *path) {
        int r = unlink(path);

        return r < 0 && errno == EISDIR ? rmdir(path) : r;
}

/* Returns 1 if both paths are the host's. Otherwise the server acts on `to`, with what it said of `from`. */
static int serve_pair(PathCall *from, PathCall *to) {
        char name[PATH_MAX];

        from->data = name;
        from->capacity = sizeof(name);
        if (!serve(from)) {
                to->request.operation = EXEC_LOCATE;
                return serve(to) ? call_result(to) ?: fail(EXDEV) : 1;
        }
        if (call_result(from) < 0)
                return -1;

        to->text = name;
        to->request.number = to->request.operation == EXEC_LINK ? from->reply.node : from->reply.directory;
        bool served = serve(to);
        to->text = from->data = NULL;
        return served ? call_result(to) : fail(EXDEV);
}

WRAPPER int linkat(int from_dirfd, const char *from_path, int to_dirfd, const char *to_path, int flags) {
        CALL(from, from_dirfd, from_path, flags | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW),
             .operation = EXEC_LOCATE);
        CALL(to, to_dirfd, to_path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_LINK);

        int r = serve_pair(&from, &to);
        return r <= 0 ? r : NEXT(linkat)(from.dirfd, from.path, to.dirfd, to.path, flags);
}

WRAPPER int link(const char *from, const char *to) {
        return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

WRAPPER int
renameat2(int from_dirfd, const char *from_path, int to_dirfd, const char *to_path, unsigned flags) {
        CALL(from, from_dirfd, from_path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_LOCATE);
        CALL(to, to_dirfd, to_path, AT_SYMLINK_NOFOLLOW, .operation = EXEC_RENAME, .flags = flags);

        int r = serve_pair(&from, &to);
        return r <= 0 ? r : NEXT(renameat2)(from.dirfd, from.path, to.dirfd, to.path, flags);
}

WRAPPER int renameat(int from_dirfd, const char *from, int to_dirfd, const char *to) {
        return renameat2(from_dirfd, from, to_dirfd, to, 0);
}

WRAPPER int rename(const char *from, const char *to) {
        return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

/* glibc was late to wrap these calls, so libuv and others make them this way. Without openat2(), callers
 * fall back on openat(). */
WRAPPER long syscall(long number, ...) {
        va_list list;
        long a[6];

        va_start(list, number);
        for (size_t i = 0; i < ELEMENTSOF(a); i++)
                a[i] = va_arg(list, long);
        va_end(list);

        if (number == SYS_statx)
                return statx(a[0], (const char *) a[1], a[2], a[3], (struct statx *) a[4]);
        if (number == SYS_renameat2)
                return renameat2(a[0], (const char *) a[1], a[2], (const char *) a[3], a[4]);
        if (number == SYS_openat2 && touches_image(a[0], (const char *) a[1]))
                return fail(ENOSYS);
        return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
