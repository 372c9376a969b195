/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "image/image.h"
#include "wrapper/locate.h"

/* An open image, and the containers that it was found in. */
typedef struct LocatedImage {
        Image *image;
        const Container *container; /* the innermost, or NULL */
        ImageSearch search;
} LocatedImage;

/* Opens the image at `offset`, or wherever it is in the file if that is negative. Errors start with `name`.
 * `report` is for a cancel, and may be NULL. `located` starts zeroed. */
int located_image_open(
        LocatedImage *located, int fd, const char *name, int64_t offset, Report *report, Error *error);
void located_image_done(LocatedImage *located);

/* The same for those who only read the image. */
int image_open_within(int fd, const char *name, int64_t offset, Report *report, Image **ret, Error *error);
