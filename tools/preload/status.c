/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stat family, for files and for file systems. */

#include "preload/preload.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

static struct timespec timespec_of(struct statx_timestamp time) {
        return (struct timespec){ .tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec };
}

static int convert(const PathCall *call, struct stat *ret) {
        const struct statx *status = &call->reply.status;

        if (call_result(call) < 0)
                return -1;

        *ret = (struct stat){
                .st_dev = makedev(status->stx_dev_major, status->stx_dev_minor),
                .st_ino = status->stx_ino,
                .st_mode = status->stx_mode,
                .st_nlink = status->stx_nlink,
                .st_uid = status->stx_uid,
                .st_gid = status->stx_gid,
                .st_rdev = makedev(status->stx_rdev_major, status->stx_rdev_minor),
                .st_size = status->stx_size,
                .st_blksize = status->stx_blksize,
                .st_blocks = status->stx_blocks,
                .st_atim = timespec_of(status->stx_atime),
                .st_mtim = timespec_of(status->stx_mtime),
                .st_ctim = timespec_of(status->stx_ctime),
        };
        return (uint64_t) ret->st_size == status->stx_size ? 0 : fail(EOVERFLOW);
}

static int see_through_stand_in(struct stat *status) {
        if (!may_be_stand_in(status->st_mode))
                return 0;

        CALL(call, AT_FDCWD, "", 0, .operation = EXEC_STAT);
        return serve_stand_in(&call, HOST_INODE(status)) ? convert(&call, status) : 0;
}

WRAPPER int fstatat(int dirfd, const char *path, struct stat *ret, int flags) {
        CALL(call, dirfd, path, flags & ~AT_EMPTY_PATH, .operation = EXEC_STAT);

        if (SERVE_OR(&call, NEXT(fstatat)(call.dirfd, call.path, ret, flags)) < 0)
                return -1;
        return call.served ? convert(&call, ret) : see_through_stand_in(ret);
}

WRAPPER int stat(const char *path, struct stat *ret) {
        return fstatat(AT_FDCWD, path, ret, 0);
}

WRAPPER int lstat(const char *path, struct stat *ret) {
        return fstatat(AT_FDCWD, path, ret, AT_SYMLINK_NOFOLLOW);
}

WRAPPER int fstat(int fd, struct stat *ret) {
        return NEXT(fstat)(fd, ret) < 0 ? -1 : see_through_stand_in(ret);
}

WRAPPER int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *ret) {
        CALL(call, dirfd, path, flags & ~AT_EMPTY_PATH, .operation = EXEC_STAT);

        if (SERVE_OR(&call, NEXT(statx)(call.dirfd, call.path, flags, mask, ret)) < 0)
                return -1;
        if (!call.served && may_be_stand_in(ret->stx_mode))
                (void) serve_stand_in(
                        &call, (HostInode){ makedev(ret->stx_dev_major, ret->stx_dev_minor), ret->stx_ino });
        if (!call.served)
                return 0;

        *ret = call.reply.status;
        return call_result(&call);
}

/* Programs that were built before glibc 2.33 call these. They all have narrow times on a 32-bit host. */
#ifndef __USE_TIME_BITS64
#ifdef NARROW_OFFSETS
#define OLD(name) __##name
#else
#define OLD(name) __##name##64
#endif

int OLD(xstat)(int version, const char *path, struct stat *ret);
int OLD(lxstat)(int version, const char *path, struct stat *ret);
int OLD(fxstat)(int version, int fd, struct stat *ret);
int OLD(fxstatat)(int version, int dirfd, const char *path, struct stat *ret, int flags);

WRAPPER int OLD(xstat)(_unused_ int version, const char *path, struct stat *ret) {
        return stat(path, ret);
}

WRAPPER int OLD(lxstat)(_unused_ int version, const char *path, struct stat *ret) {
        return lstat(path, ret);
}

WRAPPER int OLD(fxstat)(_unused_ int version, int fd, struct stat *ret) {
        return fstat(fd, ret);
}

WRAPPER int OLD(fxstatat)(_unused_ int version, int dirfd, const char *path, struct stat *ret, int flags) {
        return fstatat(dirfd, path, ret, flags);
}
#endif

/* The room is that of the folder that the server names. */
#define DESCRIBE_FILE_SYSTEM(call, real, ret, flags_member)                                             \
        ({                                                                                              \
                int r_ = call_result(call) ?: NEXT(real)((call)->data, ret);                            \
                if (r_ == 0) {                                                                          \
                        (ret)->flags_member &= ~(ST_RDONLY | ST_NOEXEC);                                \
                        (ret)->flags_member |= ST_NOSUID | ST_NODEV;                                    \
                }                                                                                       \
                if (r_ == 0 && !preload()->settings.writable) {                                         \
                        (ret)->flags_member |= ST_RDONLY;                                               \
                        (ret)->f_blocks = DIV_ROUND_UP((call)->reply.status.stx_size, (ret)->f_frsize); \
                        (ret)->f_bfree = (ret)->f_bavail = (ret)->f_ffree = 0;                          \
                }                                                                                       \
                r_;                                                                                     \
        })

#define FILE_SYSTEM_CALL(name, at, where, at_flags)                     \
        char name##_folder[PATH_MAX];                                   \
        CALL(name, at, where, at_flags, .operation = EXEC_FILE_SYSTEM); \
        name.data = name##_folder;                                      \
        name.capacity = sizeof(name##_folder)

static int describe_statfs(const PathCall *call, struct statfs *ret) {
        if (DESCRIBE_FILE_SYSTEM(call, statfs, ret, f_flags) < 0)
                return -1;

        ret->f_type = SQUASHFS_MAGIC;
        return 0;
}

static int describe_statvfs(const PathCall *call, struct statvfs *ret) {
        return DESCRIBE_FILE_SYSTEM(call, statvfs, ret, f_flag);
}

WRAPPER int statfs(const char *path, struct statfs *ret) {
        FILE_SYSTEM_CALL(call, AT_FDCWD, path, 0);

        return serve(&call) ? describe_statfs(&call, ret) : NEXT(statfs)(call.path, ret);
}

WRAPPER int fstatfs(int fd, struct statfs *ret) {
        FILE_SYSTEM_CALL(call, fd, "", AT_EMPTY_PATH);

        return serve(&call) ? describe_statfs(&call, ret) : NEXT(fstatfs)(fd, ret);
}

WRAPPER int statvfs(const char *path, struct statvfs *ret) {
        FILE_SYSTEM_CALL(call, AT_FDCWD, path, 0);

        return serve(&call) ? describe_statvfs(&call, ret) : NEXT(statvfs)(call.path, ret);
}

WRAPPER int fstatvfs(int fd, struct statvfs *ret) {
        FILE_SYSTEM_CALL(call, fd, "", AT_EMPTY_PATH);

        return serve(&call) ? describe_statvfs(&call, ret) : NEXT(fstatvfs)(fd, ret);
}

WRAPPER long pathconf(const char *path, int name) {
        FILE_SYSTEM_CALL(call, AT_FDCWD, path, 0);

        return serve(&call) ? call_result(&call) ?: NEXT(pathconf)(call.data, name)
                            : NEXT(pathconf)(call.path, name);
}
