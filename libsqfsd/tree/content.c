/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tree/tree.h"

static ContentProvider *provider_of(const ContentHandle *handle) {
        return handle->inode->file.content.provider;
}

int content_handle_switch(ContentHandle *handle, const Inode *inode, Error *error) {
        int r = 0;

        if (handle->inode == inode)
                return 0;

        if (handle->inode && provider_of(handle)->close)
                r = provider_of(handle)->close(provider_of(handle), handle, error);

        handle->inode = inode;
        if (r >= 0 && inode && provider_of(handle)->open)
                r = provider_of(handle)->open(provider_of(handle), handle, error);
        if (r < 0)
                handle->inode = NULL;
        return r;
}

int content_handle_read(ContentHandle *handle, uint64_t offset, void *bytes, size_t size, Error *error) {
        return provider_of(handle)->read(provider_of(handle), handle, offset, bytes, size, error);
}

int content_handle_measure_hole(ContentHandle *handle,
                                uint64_t offset,
                                uint64_t end,
                                uint32_t block_size,
                                uint64_t *ret,
                                Error *error) {
        uint64_t data = offset;

        if (handle->inode->file.content.has_holes) {
                int r = provider_of(handle)->find_data(provider_of(handle), handle, offset, &data, error);
                if (r < 0)
                        return r;
        }

        *ret = data >= end ? end - offset : (data - offset) / block_size * block_size;
        return 0;
}

void content_handle_done(ContentHandle *handle) {
        (void) content_handle_switch(handle, NULL, NULL);
        if (handle->free_scratch)
                handle->free_scratch(handle->scratch);
        *handle = CONTENT_HANDLE_NULL;
}
