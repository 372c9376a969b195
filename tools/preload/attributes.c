/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Permissions, owners and extended attributes. */

#include "preload/preload.h"

#include <sys/xattr.h>

#define DESCRIPTOR_CALL(name, fd, ...) CALL(name, fd, "", (fd) >= 0 ? AT_EMPTY_PATH : 0, __VA_ARGS__)

WRAPPER int faccessat(int dirfd, const char *path, int mode, int flags) {
        CALL(call, dirfd, path, flags, .operation = EXEC_ACCESS, .mode = mode);

        return SERVE_OR(&call, NEXT(faccessat)(call.dirfd, call.path, mode, flags));
}

/* Not by way of faccessat(), for which glibc uses a call that some sandboxes forbid. */
WRAPPER int access(const char *path, int mode) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_ACCESS, .mode = mode);

        return SERVE_OR(&call, NEXT(access)(call.path, mode));
}

WRAPPER int euidaccess(const char *path, int mode) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_ACCESS, .mode = mode);

        return SERVE_OR(&call, NEXT(euidaccess)(call.path, mode));
}

WRAPPER int eaccess(const char *path, int mode) {
        return euidaccess(path, mode);
}

WRAPPER int fchmodat(int dirfd, const char *path, mode_t mode, int flags) {
        CALL(call, dirfd, path, flags, .operation = EXEC_SET_MODE, .mode = mode);

        return SERVE_OR(&call, NEXT(fchmodat)(call.dirfd, call.path, mode, flags));
}

WRAPPER int chmod(const char *path, mode_t mode) {
        return fchmodat(AT_FDCWD, path, mode, 0);
}

WRAPPER int lchmod(const char *path, mode_t mode) {
        return fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW);
}

WRAPPER int fchmod(int fd, mode_t mode) {
        DESCRIPTOR_CALL(call, fd, .operation = EXEC_SET_MODE, .mode = mode);

        return SERVE_OR(&call, NEXT(fchmod)(fd, mode));
}

WRAPPER int fchownat(int dirfd, const char *path, uid_t uid, gid_t gid, int flags) {
        CALL(call, dirfd, path, flags, .operation = EXEC_SET_OWNER, .uid = uid, .gid = gid);

        return SERVE_OR(&call, NEXT(fchownat)(call.dirfd, call.path, uid, gid, flags));
}

WRAPPER int chown(const char *path, uid_t uid, gid_t gid) {
        return fchownat(AT_FDCWD, path, uid, gid, 0);
}

WRAPPER int lchown(const char *path, uid_t uid, gid_t gid) {
        return fchownat(AT_FDCWD, path, uid, gid, AT_SYMLINK_NOFOLLOW);
}

WRAPPER int fchown(int fd, uid_t uid, gid_t gid) {
        DESCRIPTOR_CALL(call, fd, .operation = EXEC_SET_OWNER, .uid = uid, .gid = gid);

        return SERVE_OR(&call, NEXT(fchown)(fd, uid, gid));
}

/* The content is in the descriptor's own file, but its name is in the server's journal. */
static int sync_names(int fd) {
        DESCRIPTOR_CALL(call, fd, .operation = EXEC_SYNC);

        return serve(&call) ? call_result(&call) : 0;
}

WRAPPER int fsync(int fd) {
        return NEXT(fsync)(fd) ?: sync_names(fd);
}

WRAPPER int fdatasync(int fd) {
        return NEXT(fdatasync)(fd) ?: sync_names(fd);
}

static ssize_t xattr_result(const PathCall *call, ssize_t result) {
        if (result < 0 || !call->served)
                return result;
        return call->capacity > 0 && call->reply.size > call->capacity ? fail(ERANGE)
                                                                       : (ssize_t) call->reply.size;
}

/* Each of the four comes for a path, a symlink and a descriptor. */
#define XATTR_WRAPPERS(prefix, Subject, at, where, at_flags, real_subject)                                  \
        WRAPPER ssize_t prefix##getxattr(Subject subject, const char *name, void *value, size_t size) {     \
                CALL(call, at, where, at_flags, .operation = EXEC_GET_XATTR);                               \
                call.text = name;                                                                           \
                call.data = value;                                                                          \
                call.capacity = size;                                                                       \
                return xattr_result(                                                                        \
                        &call, SERVE_OR(&call, NEXT(prefix##getxattr)(real_subject, name, value, size)));   \
        }                                                                                                   \
                                                                                                            \
        WRAPPER ssize_t prefix##listxattr(Subject subject, char *names, size_t size) {                      \
                CALL(call, at, where, at_flags, .operation = EXEC_LIST_XATTRS);                             \
                call.data = names;                                                                          \
                call.capacity = size;                                                                       \
                return xattr_result(&call,                                                                  \
                                    SERVE_OR(&call, NEXT(prefix##listxattr)(real_subject, names, size)));   \
        }                                                                                                   \
                                                                                                            \
        WRAPPER int prefix##setxattr(Subject subject, const char *name, const void *value, size_t size,     \
                                     int flags) {                                                           \
                CALL(call, at, where, at_flags, .operation = EXEC_SET_XATTR, .flags = flags,                \
                     .value_size = size);                                                                   \
                call.text = name;                                                                           \
                call.value = value;                                                                         \
                return size > XATTR_SIZE_MAX ? fail(E2BIG)                                                  \
                                             : SERVE_OR(&call, NEXT(prefix##setxattr)(real_subject, name,   \
                                                                                      value, size, flags)); \
        }                                                                                                   \
                                                                                                            \
        WRAPPER int prefix##removexattr(Subject subject, const char *name) {                                \
                CALL(call, at, where, at_flags, .operation = EXEC_REMOVE_XATTR);                            \
                call.text = name;                                                                           \
                return SERVE_OR(&call, NEXT(prefix##removexattr)(real_subject, name));                      \
        }

XATTR_WRAPPERS(, const char *, AT_FDCWD, subject, 0, call.path)
XATTR_WRAPPERS(l, const char *, AT_FDCWD, subject, AT_SYMLINK_NOFOLLOW, call.path)
XATTR_WRAPPERS(f, int, subject, "", AT_EMPTY_PATH, subject)
