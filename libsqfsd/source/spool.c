/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "source/spool.h"
#include "base/descriptors.h"
#include "base/temporary.h"

#define COPY_SIZE KIB(64)

ContentSpool content_spool(const char *name) {
        return (ContentSpool){ host_file_content(-EBADF, name, NULL) };
}

void content_spool_done(ContentSpool *spool) {
        spool->file.fd = safe_close(spool->file.fd);
}

static int spool_error(const ContentSpool *spool, int code, Error *error) {
        return error_set_errno(error, code, "cannot make a temporary copy of %s ($TMPDIR says where)",
                               spool->file.name);
}

static int
write_at(const ContentSpool *spool, uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        int r = pwrite_all(spool->file.fd, bytes, size, offset);

        return r < 0 ? spool_error(spool, r, error) : 0;
}

static int copy_content(const ContentSpool *spool, ContentHandle *handle, Error *error) {
        uint64_t size = handle->inode->file.size;
        uint8_t bytes[COPY_SIZE];
        int r = 0;

        for (uint64_t offset = 0, n; r >= 0 && offset < size; offset += n) {
                r = content_handle_measure_hole(handle, offset, size, 1, &n, error);
                if (r < 0 || n > 0)
                        continue;

                n = MIN(size - offset, sizeof(bytes));
                r = content_handle_read(handle, offset, bytes, n, error);
                if (r >= 0)
                        r = write_at(spool, spool->size + offset, bytes, n, error);
        }
        return r;
}

int content_spool_add(ContentSpool *spool, Inode *inode, Error *error) {
        _cleanup_(content_handle_done) ContentHandle handle = CONTENT_HANDLE_NULL;

        if (spool->file.fd < 0 && (spool->file.fd = temporary_open_scratch(NULL)) < 0)
                return spool_error(spool, spool->file.fd, error);
        if (ftruncate(spool->file.fd, spool->size + inode->file.size) < 0)
                return spool_error(spool, -errno, error);

        int r = content_handle_switch(&handle, inode, error);
        if (r >= 0)
                r = copy_content(spool, &handle, error);
        if (r >= 0)
                r = content_handle_switch(&handle, NULL, error);
        if (r < 0)
                return r;

        inode->file.content.provider = &spool->file.provider;
        inode->file.content.offset = spool->size;
        spool->size += inode->file.size;
        return 0;
}
