/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the files that a scan has found. Each is opened again by its HostPath, and compared with the version
 * that the scan saw once it has been read. */

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "source/directory/host-path.h"

/* What one thread keeps from file to file. */
typedef struct DirectoryReadState {
        HostCursor cursor;
        bool has_trusted_device;
        dev_t trusted_device; /* the last on which a size of 0 was found to mean empty */
} DirectoryReadState;

static void free_state(void *scratch) {
        DirectoryReadState *state = scratch;

        host_cursor_done(&state->cursor);
        free(state);
}

/* Returns a descriptor of the file's directory, which the handle owns. */
static int enter_directory(ContentHandle *handle, const HostPath *file, Error *error) {
        if (handle->free_scratch != free_state) {
                DirectoryReadState *fresh = calloc(1, sizeof(*fresh));
                if (!fresh)
                        return error_oom(error);

                if (handle->free_scratch)
                        handle->free_scratch(handle->scratch);
                handle->scratch = fresh;
                handle->free_scratch = free_state;
        }

        DirectoryReadState *state = handle->scratch;
        return host_cursor_move(&state->cursor, file->parent, error);
}

static int file_error(const ContentHandle *handle, int code, Error *error) {
        const HostPath *file = handle->state;

        return host_path_error(file->parent, file->name, code, error);
}

static int file_open(_unused_ ContentProvider *provider, ContentHandle *handle, Error *error) {
        const HostPath *file = handle->state = handle->inode->file.content.cookie;

        int directory_fd = enter_directory(handle, file, error);
        if (directory_fd < 0)
                return directory_fd;

        handle->fd = open_entry(directory_fd, file->name);
        return handle->fd < 0 ? file_error(handle, handle->fd, error) : 0;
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

/* A change at any time since the scan still shows now, so one check after the last read is enough. */
static int file_close(_unused_ ContentProvider *provider, ContentHandle *handle, Error *error) {
        const HostPath *file = handle->state;

        int r = host_file_check(handle->fd, file->version);
        handle->fd = safe_close(handle->fd);
        return r < 0 ? file_error(handle, r, error) : 0;
}

/* Returns whether the file system makes its files up as they are read, as proc, sysfs and cgroup do, so that
 * their sizes mean nothing. Such file systems have no blocks; of those that store files, only these two may
 * say the same. */
static int is_on_virtual_file_system(int directory_fd, const char *name) {
        struct statfs info;

        _cleanup_close_ int fd = openat(directory_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
                return -errno;
        if (fstatfs(fd, &info) < 0)
                return true;
        return info.f_blocks == 0 && (uint32_t) info.f_type != TMPFS_MAGIC &&
               (uint32_t) info.f_type != RAMFS_MAGIC;
}

/* On an ordinary file system this is one call, and needs no permission to read the file. */
static int check_empty_at(DirectoryReadState *state, int directory_fd, const HostPath *file) {
        struct stat status;

        if (fstatat(directory_fd, file->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return -errno;
        if (!S_ISREG(status.st_mode) || status.st_size > 0)
                return -ESTALE;
        if (state->has_trusted_device && state->trusted_device == status.st_dev)
                return 0;

        int r = is_on_virtual_file_system(directory_fd, file->name);
        if (r == 0) {
                state->has_trusted_device = true;
                state->trusted_device = status.st_dev;
        }
        if (r <= 0)
                return r;

        _cleanup_close_ int fd = open_entry(directory_fd, file->name);
        return fd < 0 ? fd : host_file_check_empty(fd);
}

static int file_check_empty(_unused_ ContentProvider *provider,
                            ContentHandle *handle,
                            const Inode *inode,
                            Error *error) {
        const HostPath *file = inode->file.content.cookie;

        int directory_fd = enter_directory(handle, file, error);
        if (directory_fd < 0)
                return directory_fd;

        /* Locks are removed all the time, and the image lacks no content for that. */
        int r = check_empty_at(handle->scratch, directory_fd, file);
        return r < 0 && r != -ENOENT ? host_path_error(file->parent, file->name, r, error) : 0;
}

ContentProvider host_path_provider(void) {
        return (ContentProvider){
                .open = file_open,
                .read = file_read,
                .find_data = file_find_data,
                .close = file_close,
                .check_empty = file_check_empty,
        };
}
