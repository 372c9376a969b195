/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/limits.h"
#include "source/directory/xattrs.h"

/* The kernel allocates a buffer as large as ours for each call, so the first try is with a small one. */
#define FIRST_BUFFER_SIZE 1024

/* The entry whose xattrs are being read. `name` is for messages. */
typedef struct XattrTarget {
        const char *name;
        const char *path; /* or NULL, to go by `fd` */
        int fd;
} XattrTarget;

static XattrMethod choose_method(void) {
        /* Yocto's pseudo keeps track of one working directory for the whole process. */
        if (!secure_getenv("PSEUDO_PREFIX") && unshare(CLONE_FS) == 0)
                return XATTRS_BY_OWN_CWD;
        return access("/proc/self/fd", X_OK) == 0 ? XATTRS_BY_PROC : XATTRS_BY_OPENING;
}

XattrReader xattr_reader_make(Source *source, const Node *top) {
        return (XattrReader){ .source = source, .top = top, .method = choose_method() };
}

void xattr_reader_done(XattrReader *reader) {
        free(reader->names);
        array_done(&reader->values);
        array_done(&reader->xattrs);
}

int xattr_reader_enter(XattrReader *reader, const HostPath *directory, int fd, Error *error) {
        if (!reader->names && !(reader->names = malloc(XATTR_LIST_MAX)))
                return error_oom(error);
        if (reader->method == XATTRS_BY_OWN_CWD && fchdir(fd) < 0)
                return host_path_error(directory, NULL, -errno, error);

        reader->directory = directory;
        reader->directory_fd = fd;
        return 0;
}

/* Reads a value or, without `key`, the list of keys. */
static ssize_t query(const XattrTarget *target, const char *key, void *bytes, size_t most) {
        for (size_t size = FIRST_BUFFER_SIZE;; size = most) {
                ssize_t n;

                if (target->path)
                        n = key ? lgetxattr(target->path, key, bytes, size)
                                : llistxattr(target->path, bytes, size);
                else
                        n = key ? fgetxattr(target->fd, key, bytes, size)
                                : flistxattr(target->fd, bytes, size);
                if (n >= 0 || errno != ERANGE || size == most)
                        return n < 0 ? -errno : n;
        }
}

static int fail(const XattrReader *reader, const char *name, int code, Error *error) {
        if (code == -ENOENT || code == -ENODATA)
                return host_path_error(reader->directory, name, -ESTALE, error);

        _cleanup_free_ char *path = host_path_format(reader->directory, name);
        return path ? error_set_errno(error, code, "cannot read the xattrs of %s", path) : error_oom(error);
}

static int read_value(XattrReader *reader, const XattrTarget *target, const char *key, Error *error) {
        if (source_drops_xattr(reader->source, reader->top, key))
                return 0;
        if (!xattr_is_storable(key)) {
                _cleanup_free_ char *path = host_path_format(reader->directory, target->name);
                return path ? xattr_warn_unstorable(key, path, &reader->warned, reader->source->report,
                                                    error)
                            : error_oom(error);
        }
        if (array_reserve(&reader->values, LIMIT_XATTR_VALUE) < 0)
                return error_oom(error);

        ssize_t size = query(target, key, reader->values.items + reader->values.n, LIMIT_XATTR_VALUE);
        if (size < 0)
                return fail(reader, target->name, size, error);

        reader->values.n += size;
        return array_append(&reader->xattrs, (Xattr){ key, NULL, size }) < 0 ? error_oom(error) : 0;
}

static int read_all(XattrReader *reader, const XattrTarget *target, Inode *inode, Error *error) {
        ssize_t size = query(target, NULL, reader->names, XATTR_LIST_MAX);
        if (size == 0 || size == -EOPNOTSUPP || size == -ENOSYS)
                return 0;
        if (size < 0)
                return fail(reader, target->name, size, error);

        reader->values.n = reader->xattrs.n = reader->warned = 0;
        for (const char *key = reader->names; key < reader->names + size; key += strlen(key) + 1) {
                int r = read_value(reader, target, key, error);
                if (r < 0)
                        return r;
        }

        /* The buffer may have moved as it grew, so the pointers into it are set last. */
        for (size_t i = 0, offset = 0; i < reader->xattrs.n; offset += reader->xattrs.items[i++].size)
                reader->xattrs.items[i].value = reader->values.items + offset;
        return tree_intern_xattrs(reader->source->tree, reader->xattrs.items, reader->xattrs.n,
                                  &inode->xattrs, error);
}

static int read_by_opening(XattrReader *reader, const char *name, Inode *inode, Error *error) {
        if (!S_ISREG(inode->mode) && !S_ISDIR(inode->mode)) {
                _cleanup_free_ char *path = host_path_format(reader->directory, name);
                const char *summary =
                        "without /proc or unshare(), the xattrs of symlinks and special files cannot be read";
                return path ? report_warn(reader->source->report, "xattrs-unread", summary, path, error)
                            : error_oom(error);
        }

        _cleanup_close_ int fd = open_entry(reader->directory_fd, name);
        if (fd < 0)
                return host_path_error(reader->directory, name, fd, error);
        return read_all(reader, &(XattrTarget){ .name = name, .fd = fd }, inode, error);
}

int xattr_reader_read(XattrReader *reader, const char *name, Inode *inode, Error *error) {
        const Source *source = reader->source;
        char path[sizeof("/proc/self/fd/2147483647/") + LIMIT_NAME];

        if (source->settings.edits.xattrs.drop_all && reader->top == tree_root(source->tree))
                return 0;
        if (!name)
                return read_all(reader, &(XattrTarget){ .fd = reader->directory_fd }, inode, error);
        if (reader->method == XATTRS_BY_OPENING)
                return read_by_opening(reader, name, inode, error);
        if (reader->method == XATTRS_BY_OWN_CWD)
                return read_all(reader, &(XattrTarget){ .name = name, .path = name }, inode, error);

        (void) snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", reader->directory_fd, name);
        return read_all(reader, &(XattrTarget){ .name = name, .path = path }, inode, error);
}
