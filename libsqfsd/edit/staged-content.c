/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>

#include "edit/staged-content.h"
#include "tree/host-file.h"

/* Smaller files cost little to read, so their holes are not looked for. */
#define SEEK_HOLES_FROM MIB(1)

/* A file's `content.cookie`. */
typedef struct StagedFile {
        const StagedContent *content;
        const StagedNode *node;
        const ImageInode *base; /* NULL if no byte is the image's */
        FileVersion version;    /* of the data file */
} StagedFile;

static const StagedFile *file_of(const Inode *inode) {
        return inode->file.content.cookie;
}

static uint64_t extent_of(const StagedFile *file, uint64_t offset, uint64_t end, bool *ret_in_image) {
        return staged_extent(&file->content->staging->state, file->node, offset, end, ret_in_image);
}

static int content_open(_unused_ ContentProvider *provider, ContentHandle *handle, Error *error) {
        const StagedFile *file = file_of(handle->inode);

        if (!file->node->attributes.has_data)
                return 0;

        handle->fd = staging_open_data(file->content->staging, file->node->id, O_RDONLY | O_NONBLOCK, error);
        return MIN(handle->fd, 0);
}

static int read_extent(const ContentHandle *handle,
                       bool in_image,
                       uint64_t offset,
                       void *bytes,
                       size_t size,
                       Error *error) {
        const StagedFile *file = file_of(handle->inode);
        const StagedContent *content = file->content;

        if (in_image) {
                int64_t n = image_read(content->image, file->base, offset, bytes, size, error);
                return n < 0 ? error_prefix(error, n, "%s", content->name) : 0;
        }

        int r = host_file_read(handle->fd, offset, bytes, size);
        return r < 0 ? host_file_error(r, content->staging->name, error) : 0;
}

static int content_read(_unused_ ContentProvider *provider,
                        ContentHandle *handle,
                        uint64_t offset,
                        void *bytes,
                        size_t size,
                        Error *error) {
        int r = 0;

        for (size_t done = 0, n; r >= 0 && done < size; done += n) {
                bool in_image;

                n = extent_of(file_of(handle->inode), offset + done, offset + size, &in_image);
                r = read_extent(handle, in_image, offset + done, (uint8_t *) bytes + done, n, error);
        }
        return r;
}

/* Goes a block at a time where the image has a part, since measuring a long extent for every call would take
 * quadratic time. */
static int content_find_data(_unused_ ContentProvider *provider,
                             ContentHandle *handle,
                             uint64_t offset,
                             uint64_t *ret,
                             Error *error) {
        const StagedFile *file = file_of(handle->inode);
        uint64_t size = handle->inode->file.size, base_size = file->node->attributes.base_size;
        uint64_t block_size = file->content->staging->state.block_size;

        for (uint64_t end; offset < base_size; offset = end) {
                end = MIN((offset / block_size + 1) * block_size, base_size);

                int64_t found =
                        staged_has_block(file->node, offset / block_size)
                                ? (int64_t) host_file_find_data(handle->fd, offset, end)
                                : image_seek(file->content->image, file->base, offset, end, false, error);
                if (found < 0)
                        return error_prefix(error, found, "%s", file->content->name);
                if ((uint64_t) found < end) {
                        *ret = found;
                        return 0;
                }
        }

        *ret = offset < size ? host_file_find_data(handle->fd, offset, size) : size;
        return 0;
}

static int content_close(_unused_ ContentProvider *provider, ContentHandle *handle, Error *error) {
        const StagedFile *file = file_of(handle->inode);
        _cleanup_close_ int fd = TAKE_FD(handle->fd);

        int r = fd >= 0 ? host_file_check(fd, file->version) : 0;
        return r < 0 ? host_file_error(r, file->content->staging->name, error) : 0;
}

/* A short last block is the same only if the file still ends there. */
static bool keeps_block(const Inode *inode, uint64_t block) {
        const StagedFile *file = file_of(inode);
        uint64_t base_size = file->node->attributes.base_size;
        uint64_t end = (block + 1) * file->content->staging->state.block_size;

        return file->base && !staged_has_block(file->node, block) &&
               (end <= base_size || (base_size == file->base->size && base_size == inode->file.size));
}

StagedContent staged_content(const Staging *staging, Image *image, const char *name) {
        const ContentProvider provider = {
                .open = content_open,
                .read = content_read,
                .find_data = content_find_data,
                .close = content_close,
        };
        StagedContent content = { provider, provider, staging, image, name };

        content.patched.keeps_block = keeps_block;
        return content;
}

static int load_base(StagedFile *file, Arena *arena, Error *error) {
        Image *image = file->content->image;

        ImageInode *base = arena_alloc(arena, sizeof(*base));
        if (!base)
                return error_oom(error);

        file->base = base;
        return image_inode(image, node_id_reference(image, file->node->id), base, error);
}

static bool keeps_whole_block(const StagedFile *file) {
        uint64_t n_blocks = file->node->attributes.base_size / file->content->staging->state.block_size;

        for (uint64_t block = 0; block < n_blocks; block++)
                if (!staged_has_block(file->node, block))
                        return true;
        return false;
}

int staged_content_attach(
        StagedContent *content, const StagedNode *node, Arena *arena, Inode *inode, Error *error) {
        const StagedAttributes *attributes = &node->attributes;
        struct stat status = { .st_size = attributes->base_size, .st_mtime = attributes->mtime.seconds };

        int r = attributes->has_data ? staging_stat_data(content->staging, node->id, &status, error) : 0;
        if (r < 0)
                return r;

        uint64_t size = status.st_size;
        if (size < attributes->base_size)
                return host_file_error(-ESTALE, "a data file", error);

        inode->mtime = status.st_mtime;
        if (size == 0) {
                inode->file.size = 0;
                inode->file.content = (Content){};
                inode->file.location = (Location){ .fragment = NO_FRAGMENT };
                return 0;
        }
        if (size == inode->file.size && size == attributes->base_size && node->blocks.n == 0)
                return 0;

        StagedFile *file = arena_alloc(arena, sizeof(*file));
        if (!file)
                return error_oom(error);

        *file = (StagedFile){ content, node, .version = file_version_of(&status) };
        inode->file.size = size;
        inode->file.content = (Content){
                .provider = keeps_whole_block(file) ? &content->patched : &content->whole,
                .cookie = file,
                .has_holes = size >= SEEK_HOLES_FROM && (uint64_t) status.st_blocks < size / 512,
        };
        return attributes->base_size > 0 ? load_base(file, arena, error) : 0;
}
