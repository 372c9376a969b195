/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tree/host-file.h"
#include "base/hashmap.h"

Stamp stamp_of(const struct stat *status) {
        const int64_t data[] = { status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec };
        const int64_t change[] = { status->st_ctim.tv_sec, status->st_ctim.tv_nsec };

        return (Stamp){
                .data = hash_bytes(data, sizeof(data), 0),
                .status = status->st_nlink == 1 ? hash_bytes(change, sizeof(change), 0) | 1 : 0,
        };
}

int host_file_read(int fd, uint64_t offset, void *bytes, size_t size) {
        for (size_t done = 0; done < size;) {
                ssize_t n = pread(fd, (uint8_t *) bytes + done, size - done, offset + done);
                if (n == 0)
                        return -ESTALE;
                if (n < 0 && errno != EINTR)
                        return -errno;
                done += MAX(n, 0);
        }
        return 0;
}

int host_file_check(int fd, Stamp stamp) {
        struct stat status;

        if (fstat(fd, &status) < 0)
                return -errno;

        Stamp now = stamp_of(&status);
        return now.data != stamp.data || (now.status && stamp.status && now.status != stamp.status) ? -ESTALE
                                                                                                    : 0;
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
        return error_set_errno(error, code, "cannot read %s", name);
}

static int container_read(ContentProvider *provider,
                          ContentHandle *handle,
                          uint64_t offset,
                          void *bytes,
                          size_t size,
                          Error *error) {
        const Container *container = CONTAINER_OF(provider, Container, provider);

        int r = host_file_read(container->fd, handle->inode->file.content.offset + offset, bytes, size);
        return r < 0 ? host_file_error(r, container->name, error) : 0;
}

static int container_find_data(ContentProvider *provider,
                               ContentHandle *handle,
                               uint64_t offset,
                               uint64_t *ret,
                               _unused_ Error *error) {
        const Container *container = CONTAINER_OF(provider, Container, provider);
        uint64_t start = handle->inode->file.content.offset;

        *ret = host_file_find_data(container->fd, start + offset, start + handle->inode->file.size) - start;
        return 0;
}

static int container_close(ContentProvider *provider, _unused_ ContentHandle *handle, Error *error) {
        const Container *container = CONTAINER_OF(provider, Container, provider);

        int r = host_file_check(container->fd, container->stamp);
        return r < 0 ? host_file_error(r, container->name, error) : 0;
}

Container container_make(int fd, const char *name, const struct stat *status) {
        return (Container){
                .provider.read = container_read,
                .provider.find_data = container_find_data,
                .provider.close = status ? container_close : NULL,
                .fd = fd,
                .name = name,
                .stamp = status ? stamp_of(status) : (Stamp){},
        };
}
