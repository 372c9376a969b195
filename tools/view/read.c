/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a regular file, each stretch from the image or from its data file. */

#include <unistd.h>

#include "view/internal.h"

/* NULL if all of the content is the image's, up to its whole size. */
static StagedNode *changed_content(const View *view, const ViewFile *file) {
        StagedNode *node = staged_node(view->state, file->id);

        return node && (node->attributes.has_data || node->attributes.base_size != file->base.size ||
                        node_id_is_new(file->id))
                       ? node
                       : NULL;
}

static int64_t read_data(const ViewFile *file, uint64_t offset, void *bytes, size_t size, Error *error) {
        ssize_t n = file->data_fd >= 0 ? pread(file->data_fd, bytes, size, offset) : 0;

        return n < 0 ? data_error(-errno, "read", error) : n;
}

int64_t view_read(View *view, ViewFile *file, uint64_t offset, void *bytes, size_t size, Error *error) {
        VIEW_READ_SCOPE(view);
        const StagedNode *node = changed_content(view, file);
        uint64_t done = 0;

        if (!node)
                return file->base.type == INODE_FILE
                               ? image_read(view->image, &file->base, offset, bytes, size, error)
                               : -EINVAL;

        for (int64_t n = 1; n > 0 && done < size; done += n) {
                bool in_image;
                uint64_t extent = staged_extent(view->state, node, offset + done, offset + size, &in_image);

                n = in_image ? image_read(view->image, &file->base, offset + done, (uint8_t *) bytes + done,
                                          extent, error)
                             : read_data(file, offset + done, (uint8_t *) bytes + done, extent, error);
                if (n < 0)
                        return n;
        }
        return done;
}

int view_image_content(View *view, NodeId id, ImageInode *ret, Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        int r = view_node(view, id, &node, error);
        *ret = node.base;
        return r < 0 ? r
                     : node.base.type == INODE_FILE &&
                               !changed_content(view, &(ViewFile){ .id = id, .base = node.base });
}

/* Within [offset, end), or `end`. */
static int64_t seek_in_data(const ViewFile *file, uint64_t offset, uint64_t end, int whence, Error *error) {
        off_t found = lseek(file->data_fd, offset, whence);

        if (found < 0)
                return errno == ENXIO ? (int64_t) end : data_error(-errno, "read", error);
        return MIN((uint64_t) found, end);
}

int64_t view_seek(View *view, ViewFile *file, uint64_t offset, int whence, Error *error) {
        VIEW_READ_SCOPE(view);
        const StagedNode *node = changed_content(view, file);
        struct stat data = { .st_size = node ? node->attributes.base_size : file->base.size };

        if (file->data_fd >= 0 && fstat(file->data_fd, &data) < 0)
                return data_error(-errno, "read", error);

        uint64_t size = data.st_size;
        if (offset >= size)
                return -ENXIO;

        for (uint64_t end; offset < size; offset = end) {
                bool in_image = true;

                end = node ? offset + staged_extent(view->state, node, offset, size, &in_image) : size;
                int64_t found = in_image ? image_seek(view->image, &file->base, offset, end,
                                                      whence == SEEK_HOLE, error)
                                         : seek_in_data(file, offset, end, whence, error);
                if (found < 0 || (uint64_t) found < end)
                        return found;
        }
        return whence == SEEK_HOLE ? (int64_t) size : -ENXIO;
}
