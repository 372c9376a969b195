/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "wrapper/open.h"

int located_image_open(
        LocatedImage *located, int fd, const char *name, int64_t offset, Report *report, Error *error) {
        FoundImage found;

        located->search.report = report;
        int r = image_locate(fd, name, offset, &located->search, &found, error);
        if (r < 0)
                return r;

        located->container = found.container;
        r = image_open(found.container ? found.container->content.descriptor.fd : fd, found.start,
                       &located->image, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        if (found.container)
                image_set_origin(located->image, (ImageOrigin){ found.offset, located->search.file_size });
        return 0;
}

void located_image_done(LocatedImage *located) {
        located->image = image_free(located->image);
        image_search_done(&located->search);
}

int image_open_within(int fd, const char *name, int64_t offset, Report *report, Image **ret, Error *error) {
        _cleanup_(located_image_done) LocatedImage located = {};

        int r = located_image_open(&located, fd, name, offset, report, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(located.image);
        return 0;
}
