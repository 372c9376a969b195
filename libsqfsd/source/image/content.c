/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "source/image/content.h"
#include "tree/tree.h"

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
        const ImageInode *file = handle->state;

        int64_t found = image_seek(content->image, file, offset, file->size, false, error);
        if (found < 0)
                return error_prefix(error, found, "%s", content->name);

        *ret = found;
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
