/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "source/origin.h"

static size_t measure_step(const Origin *step) {
        size_t length = strlen(step->name);

        if (step->parent)
                return length + 1;
        return length + (length == 0 || step->name[length - 1] != '/');
}

char *origin_path(const Origin *directory, const char *name) {
        const Origin *last = name ? &(Origin){ directory, name } : directory;
        size_t size = 0;

        if (!last->parent)
                return strdup(last->name);

        for (const Origin *step = last; step; step = step->parent)
                size += measure_step(step);

        char *path = malloc(size), *end = path + size;
        for (const Origin *step = last; path && step; step = step->parent) {
                size_t length = measure_step(step) - 1;

                *--end = step == last ? 0 : '/';
                end = memcpy(end - length, step->name, length);
        }
        return path;
}

int origin_error(const Origin *directory, const char *name, int code, Error *error) {
        _cleanup_free_ char *path = origin_path(directory, name);

        /* It was there, and of its type, a moment ago. */
        if (code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -EISDIR)
                code = -ESTALE;
        return path ? host_file_error(code, path, error) : error_oom(error);
}

static int *slot_of(Cursor *cursor, const Origin *directory) {
        return &cursor->fds[directory->depth % CURSOR_FDS];
}

static void cursor_leave(Cursor *cursor) {
        safe_close(*slot_of(cursor, cursor->directory));
        cursor->directory = --cursor->n_open > 0 ? cursor->directory->parent : NULL;
}

void cursor_done(Cursor *cursor) {
        while (cursor->directory)
                cursor_leave(cursor);
}

int cursor_move(Cursor *cursor, const Origin *directory, Error *error) {
        while (cursor->directory && cursor->directory != directory &&
               cursor->directory->depth >= directory->depth)
                cursor_leave(cursor);
        if (cursor->directory == directory)
                return *slot_of(cursor, directory);

        int parent_fd =
                directory->parent ? cursor_move(cursor, directory->parent, error) : directory->top_fd;
        if (parent_fd < 0)
                return parent_fd;

        const char *name = directory->parent ? directory->name : ".";
        int fd = openat(parent_fd, name,
                        (directory->only_passed ? O_PATH : O_RDONLY) | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
                return origin_error(directory, NULL, -errno, error);

        if (cursor->n_open == CURSOR_FDS)
                safe_close(*slot_of(cursor, directory));
        else
                cursor->n_open++;
        cursor->directory = directory;
        return *slot_of(cursor, directory) = fd;
}

static void free_cursor(void *cursor) {
        cursor_done(cursor);
        free(cursor);
}

static int file_error(const ContentHandle *handle, int code, Error *error) {
        const Origin *file = handle->state;

        return origin_error(file->parent, file->name, code, error);
}

static int file_open(_unused_ ContentProvider *provider, ContentHandle *handle, Error *error) {
        const Origin *file = handle->state = handle->inode->file.content.cookie;

        if (!handle->scratch || handle->free_scratch != free_cursor) {
                Cursor *cursor = calloc(1, sizeof(*cursor));
                if (!cursor)
                        return error_oom(error);

                if (handle->scratch)
                        handle->free_scratch(handle->scratch);
                handle->scratch = cursor;
                handle->free_scratch = free_cursor;
        }

        int directory_fd = cursor_move(handle->scratch, file->parent, error);
        if (directory_fd < 0)
                return directory_fd;

        /* O_NONBLOCK, in case a FIFO has taken its place. */
        handle->fd =
                openat(directory_fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        return handle->fd < 0 ? file_error(handle, -errno, error) : 0;
}

static int file_read(_unused_ ContentProvider *provider,
                     ContentHandle *handle,
                     uint64_t offset,
                     void *bytes,
                     size_t size,
                     Error *error) {
        int r = host_file_read(handle->fd, offset, bytes, size);

        return r < 0 ? file_error(handle, r, error) : 0;
}

static int file_find_data(_unused_ ContentProvider *provider,
                          ContentHandle *handle,
                          uint64_t offset,
                          uint64_t *ret,
                          _unused_ Error *error) {
        *ret = host_file_find_data(handle->fd, offset, handle->inode->file.size);
        return 0;
}

/* One look at the end covers all the time since the scan. */
static int file_close(_unused_ ContentProvider *provider, ContentHandle *handle, Error *error) {
        const Origin *file = handle->state;

        int r = host_file_check(handle->fd, file->stamp);
        handle->fd = safe_close(handle->fd);
        return r < 0 ? file_error(handle, r, error) : 0;
}

ContentProvider origin_provider(void) {
        return (ContentProvider){
                .open = file_open,
                .read = file_read,
                .find_data = file_find_data,
                .close = file_close,
        };
}
