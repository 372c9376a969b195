/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "seal/part.h"

int file_part_read(const FilePart *part, uint64_t offset, void *bytes, size_t size, Error *error) {
        bool is_inside = offset <= part->size && size <= part->size - offset;

        for (size_t done = 0; done < size;) {
                ssize_t n = is_inside ? pread(part->fd, (uint8_t *) bytes + done, size - done,
                                              part->start + offset + done)
                                      : 0;
                if (n == 0)
                        return error_set(error, -ENODATA, "%s is truncated", part->name);
                if (n < 0 && errno != EINTR)
                        return error_set_errno(error, -errno, "cannot read %s", part->name);
                done += MAX(n, 0);
        }
        return 0;
}

int file_part_load(const FilePart *part, size_t limit, Buffer *ret, Error *error) {
        size_t size = MIN(part->size, limit);

        if (array_reserve(ret, size + 1) < 0)
                return error_oom(error);

        ret->n = size;
        ret->items[size] = 0;
        return file_part_read(part, 0, ret->items, size, error);
}
