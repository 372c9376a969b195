/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/hashmap.h"
#include "source/directory/host-path.h"

/* The bytes that a name adds to a path, with the slash or NUL after it. */
static size_t measure_step(const HostPath *step) {
        size_t length = strlen(step->name);

        if (step->parent)
                return length + 1;
        return length + (length == 0 || step->name[length - 1] != '/');
}

char *host_path_format(const HostPath *directory, const char *name) {
        const HostPath *last = name ? &(HostPath){ directory, name } : directory;
        size_t size = 0;

        if (!last->parent)
                return strdup(last->name);

        for (const HostPath *step = last; step; step = step->parent)
                size += measure_step(step);

        char *path = malloc(size), *end = path + size;
        for (const HostPath *step = last; path && step; step = step->parent) {
                size_t length = measure_step(step) - 1;

                *--end = step == last ? 0 : '/';
                end = memcpy(end - length, step->name, length);
        }
        return path;
}

int host_path_error(const HostPath *directory, const char *name, int code, Error *error) {
        _cleanup_free_ char *path = host_path_format(directory, name);

        /* The scan has seen the entry and its type, so each of these means that it has changed since. */
        if (code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -EISDIR || code == -ESPIPE)
                code = -ESTALE;
        return path ? host_file_error(code, path, error) : error_oom(error);
}

uint32_t directory_identity(const struct stat *status) {
        return hash_bytes(&status->st_ino, sizeof(status->st_ino), status->st_dev);
}

void host_cursor_done(HostCursor *cursor) {
        if (cursor->directory)
                safe_close(cursor->fd);
        cursor->directory = NULL;
}

static int cursor_step(HostCursor *cursor, const char *name, const HostPath *directory) {
        int flags = (directory->traverse_only ? O_PATH : O_RDONLY) | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

        int fd = openat(cursor->directory ? cursor->fd : directory->top_fd, name, flags);
        if (fd < 0)
                return -errno;

        host_cursor_done(cursor);
        *cursor = (HostCursor){ directory, fd };
        return fd;
}

static const HostPath *common_ancestor(const HostPath *a, const HostPath *b) {
        while (a && b && a != b)
                if (a->depth > b->depth)
                        a = a->parent;
                else
                        b = b->parent;
        return a == b ? a : NULL;
}

/* Returns false if the caller is to start from the top instead: because that is nearer, or because ".." did
 * not lead to the ancestor, as happens when a directory has been moved. */
static bool cursor_climb(HostCursor *cursor, const HostPath *ancestor) {
        struct stat status;

        if (cursor->directory == ancestor)
                return true;
        if (!ancestor || cursor->directory->depth - ancestor->depth > ancestor->depth)
                return false;

        while (cursor->directory != ancestor)
                if (cursor_step(cursor, "..", cursor->directory->parent) < 0)
                        return false;
        return fstat(cursor->fd, &status) == 0 && directory_identity(&status) == ancestor->identity;
}

static int cursor_descend(HostCursor *cursor, const HostPath *directory, Error *error) {
        if (cursor->directory == directory)
                return cursor->fd;

        int r = directory->parent ? cursor_descend(cursor, directory->parent, error) : 0;
        if (r < 0)
                return r;

        r = cursor_step(cursor, directory->parent ? directory->name : ".", directory);
        return r < 0 ? host_path_error(directory, NULL, r, error) : r;
}

int host_cursor_move(HostCursor *cursor, const HostPath *directory, Error *error) {
        if (!cursor_climb(cursor, common_ancestor(cursor->directory, directory)))
                host_cursor_done(cursor);
        return cursor_descend(cursor, directory, error);
}

int open_entry(int directory_fd, const char *name) {
        const int flags = O_RDONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;

        /* O_NONBLOCK, in case a FIFO has replaced the file. It also fails the open of a file on which a file
         * server has a lease, and that is worth waiting for. */
        int fd = openat(directory_fd, name, flags | O_NONBLOCK);
        if (fd < 0 && errno == EWOULDBLOCK)
                fd = openat(directory_fd, name, flags);
        return fd < 0 ? -errno : fd;
}
