/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds images in a file, at any offset. Every error starts with `name`. */

#include "base/array.h"
#include "codec/codec.h"
#include "format/decode.h"

/* The most images that one file may hold. sqfsctl(1) states it. */
#define SEARCH_IMAGES_MAX 256

typedef struct FoundImage {
        uint64_t offset;
        ImageHeader header;
        CodecId codec; /* what the blocks hold */
} FoundImage;

typedef struct ImageSearch {
        uint64_t file_size;
        bool is_device;
        ARRAY(FoundImage) images; /* in order; one that lies inside another does not count */

        /* Sound superblocks whose image cannot be read, and what is wrong with the first. */
        size_t n_damaged;
        Error damage;
} ImageSearch;

void image_search_done(ImageSearch *search);

/* Fills in a zeroed search. Finding no image is an error, which says what the file looks like instead. */
int image_search(int fd, const char *name, ImageSearch *search, Error *error);

/* Finds the one image in a file or block device, without reading the image itself. With several, the error
 * (-ENOTUNIQ) lists them and asks for --offset. A device that starts with an image is not searched further.
 */
int image_locate(int fd, const char *name, uint64_t *ret_offset, Error *error);
