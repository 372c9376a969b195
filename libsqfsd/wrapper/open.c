/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "wrapper/open.h"
#include "wrapper/locate.h"

int image_open_within(int fd, const char *name, int64_t offset, Image **ret, Error *error) {
        uint64_t start = offset;

        int r = offset < 0 ? image_locate(fd, name, &start, error) : 0;
        if (r < 0)
                return r;

        r = image_open(fd, start, ret, error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}
