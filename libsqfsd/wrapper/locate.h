/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds images in a file, at any offset and within containers. Every error starts with the file's name. */

#include "base/array.h"
#include "codec/codec.h"
#include "format/decode.h"
#include "wrapper/container.h"

/* The most images that one file may hold. sqfsctl(1) states it. */
#define SEARCH_IMAGES_MAX 256

typedef struct FoundImage {
        uint64_t offset;            /* what users call it; sqfsctl(1) explains it under --offset */
        const Container *container; /* the innermost, which the search owns; or NULL */
        uint64_t start;             /* in that container's content, or else in the file */
        ImageHeader header;
        CodecId codec; /* what the blocks hold */
} FoundImage;

typedef struct ImageSearch {
        Report *report;     /* for a cancel; may be NULL */
        uint64_t file_size; /* may be set beforehand, to leave out the rest of the file */
        bool is_device;
        ARRAY(FoundImage) images; /* in order; one that lies inside another does not count */
        ARRAY(Container *) containers;

        /* Sound superblocks whose image cannot be read, containers likewise, and what is wrong with the
         * first. */
        size_t n_damaged;
        Error damage;

        uint64_t budget; /* what is left of CONTAINER_BYTES_MAX */
        unsigned n_containers_tried;
} ImageSearch;

void image_search_done(ImageSearch *search);

/* Fills in a zeroed search. Finding no image is an error, which says what the file looks like instead. */
int image_search(int fd, const char *name, ImageSearch *search, Error *error);

/* Finds the image at `offset`, or if that is negative the only one, or else the only one outside all
 * containers. Failing that, the error (-ENOTUNIQ) lists them and asks for --offset. A device that starts
 * with an image is not searched further. Only the place of `ret` is sure to be set, and opening the image
 * there may still fail. */
int image_locate(
        int fd, const char *name, int64_t offset, ImageSearch *search, FoundImage *ret, Error *error);
