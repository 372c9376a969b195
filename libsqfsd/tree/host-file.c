/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>

#include "base/descriptors.h"
#include "base/hashmap.h"
#include "tree/host-file.h"

FileVersion file_version_of(const struct stat *status) {
        const int64_t data[] = { status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec };
        const int64_t change[] = { status->st_ctim.tv_sec, status->st_ctim.tv_nsec };

        return (FileVersion){
                .data = hash_bytes(data, sizeof(data), 0),
                .status = status->st_nlink == 1 ? hash_bytes(change, sizeof(change), 0) | 1 : 0,
        };
}

int host_file_read(int fd, uint64_t offset, void *bytes, size_t size) {
        int r = pread_all(fd, bytes, size, offset);

        return r == -ENODATA ? -ESTALE : r;
}

int host_file_check(int fd, FileVersion version) {
        struct stat status;

        if (fstat(fd, &status) < 0)
                return -errno;

        FileVersion now = file_version_of(&status);
        if (now.data != version.data || (now.status && version.status && now.status != version.status))
                return -ESTALE;
        return 0;
}

int host_file_check_empty(int fd) {
        struct stat status;
        uint8_t byte;

        /* An ordinary file is always ready. One that is not, such as /proc/kmsg, would block the read. */
        int r = poll(&(struct pollfd){ fd, POLLIN }, 1, 0) == 0 ? 0 : host_file_read(fd, 0, &byte, 1);
        if (r < 0 && r != -ESTALE)
                return r;

        if (fstat(fd, &status) < 0)
                return -errno;
        if (status.st_size > 0)
                return -ESTALE;
        return r == 0 ? -EMSGSIZE : 0;
}

uint64_t host_file_find_data(int fd, uint64_t offset, uint64_t end) {
        off_t found = lseek(fd, offset, SEEK_DATA);

        if (found < 0)
                return errno == ENXIO ? end : offset;
        return CLAMP((uint64_t) found, offset, end);
}

int host_file_error(int code, const char *name, Error *error) {
        if (code == -ESTALE)
                return error_set(error, code,
                                 "%s changed while it was being read; try again when it is at rest", name);
        if (code == -EMSGSIZE)
                return error_set(
                        error, -EINVAL,
                        "%s reports a size of 0 but has content, as files in /proc do; exclude it, or use a copy",
                        name);
        return error_set_errno(error, code, "cannot read %s", name);
}

static int content_read(ContentProvider *provider,
                        ContentHandle *handle,
                        uint64_t offset,
                        void *bytes,
                        size_t size,
                        Error *error) {
        const HostFileContent *content = CONTAINER_OF(provider, HostFileContent, provider);

        int r = host_file_read(content->fd, handle->inode->file.content.offset + offset, bytes, size);
        return r < 0 ? host_file_error(r, content->name, error) : 0;
}

static int content_find_data(ContentProvider *provider,
                             ContentHandle *handle,
                             uint64_t offset,
                             uint64_t *ret,
                             _unused_ Error *error) {
        const HostFileContent *content = CONTAINER_OF(provider, HostFileContent, provider);
        uint64_t start = handle->inode->file.content.offset;

        *ret = host_file_find_data(content->fd, start + offset, start + handle->inode->file.size) - start;
        return 0;
}

static int content_close(ContentProvider *provider, _unused_ ContentHandle *handle, Error *error) {
        const HostFileContent *content = CONTAINER_OF(provider, HostFileContent, provider);

        int r = host_file_check(content->fd, content->version);
        return r < 0 ? host_file_error(r, content->name, error) : 0;
}

HostFileContent host_file_content(int fd, const char *name, const struct stat *status) {
        return (HostFileContent){
                .provider.read = content_read,
                .provider.find_data = content_find_data,
                .provider.close = status ? content_close : NULL,
                .fd = fd,
                .name = name,
                .version = status ? file_version_of(status) : (FileVersion){},
        };
}
