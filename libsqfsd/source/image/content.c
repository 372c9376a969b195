/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "source/image/content.h"
#include "tree/tree.h"

#define BLOCKS_AT_ONCE 64

static int content_open(ContentProvider *provider, ContentHandle *handle, Error *error) {
        const ImageContent *content = CONTAINER_OF(provider, ImageContent, provider);
        _cleanup_free_ ImageInode *file = malloc(sizeof(*file));
        int r;

        if (!file)
                return error_oom(error);

        r = image_inode(content->image, handle->inode->file.content.offset, file, error);
        if (r < 0)
                return error_prefix(error, r, "%s", content->name);
        if (file->type != INODE_FILE || file->size != handle->inode->file.size)
                return error_set(error, -ESTALE, "%s changed while it was read", content->name);

        handle->state = TAKE_PTR(file);
        return 0;
}

static int content_read(ContentProvider *provider,
                        ContentHandle *handle,
                        uint64_t offset,
                        void *bytes,
                        size_t size,
                        Error *error) {
        const ImageContent *content = CONTAINER_OF(provider, ImageContent, provider);
        int64_t n = image_read(content->image, handle->state, offset, bytes, size, error);

        return n < 0 ? error_prefix(error, n, "%s", content->name) : 0;
}

static int content_find_data(
        ContentProvider *provider, ContentHandle *handle, uint64_t offset, uint64_t *ret, Error *error) {
        const ImageContent *content = CONTAINER_OF(provider, ImageContent, provider);
        uint64_t block_size = image_info(content->image)->super.block_size;
        const ImageInode *file = handle->state;
        uint64_t index = MIN(offset / block_size, file->n_blocks);
        ImageBlock blocks[BLOCKS_AT_ONCE];
        BlockCursor cursor;
        int n;

        n = image_blocks_begin(content->image, file, index, &cursor, error);
        while (n >= 0 &&
               (n = image_blocks_next(content->image, &cursor, blocks, BLOCKS_AT_ONCE, error)) > 0) {
                int n_holes = 0;

                while (n_holes < n && blocks[n_holes].word == 0)
                        n_holes++;
                index += n_holes;
                if (n_holes < n)
                        break;
        }
        if (n < 0)
                return error_prefix(error, n, "%s", content->name);

        *ret = CLAMP(index * block_size, offset, file->size);
        return 0;
}

static int content_close(_unused_ ContentProvider *provider, ContentHandle *handle, _unused_ Error *error) {
        free(TAKE_PTR(handle->state));
        return 0;
}

ImageContent image_content(Image *image, const char *name) {
        return (ImageContent){
                .provider = { .open = content_open,
                              .read = content_read,
                              .find_data = content_find_data,
                              .close = content_close },
                .image = image,
                .name = name,
        };
}
