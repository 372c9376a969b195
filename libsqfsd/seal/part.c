/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "base/descriptors.h"
#include "seal/part.h"

int file_part_read(const FilePart *part, uint64_t offset, void *bytes, size_t size, Error *error) {
        bool is_inside = offset <= part->size && size <= part->size - offset;

        int r = is_inside || size == 0 ? pread_all(part->fd, bytes, size, part->start + offset) : -ENODATA;
        if (r == -ENODATA)
                return error_set(error, r, "%s is truncated", part->name);
        return r < 0 ? error_set_errno(error, r, "cannot read %s", part->name) : 0;
}

int file_part_load(const FilePart *part, size_t limit, Buffer *ret, Error *error) {
        size_t size = MIN(part->size, limit);

        if (array_reserve(ret, size + 1) < 0)
                return error_oom(error);

        ret->n = size;
        ret->items[size] = 0;
        return file_part_read(part, 0, ret->items, size, error);
}
