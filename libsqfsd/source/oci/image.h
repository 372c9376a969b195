/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A container image as skopeo, Podman and Docker save it: an OCI layout, in a directory or a tar, or
 * Docker's older kind of archive. Which it is shows in its files. */

#include "source/layers.h"

typedef ARRAY(TarInput) TarInputs;

/* The source owns all but the array. */
typedef struct OciImage {
        const char *manifest_digest; /* NULL if there is no manifest */
        TarInput config;
        TarInputs layers; /* the lowest first; their sizes have been checked, and their digests are still to
                             be */
} OciImage;

/* `tag` and `platform` may be NULL. The image is zeroed before, and released by the caller even on failure.
 */
int oci_image_open(Source *source,
                   int fd,
                   const char *name,
                   const char *tag,
                   const char *platform,
                   OciImage *image,
                   Error *error);

static inline void oci_image_done(OciImage *image) {
        array_done(&image->layers);
}

/* Puts the configuration into the tree as a file. */
int oci_image_add_config(const OciImage *image, Source *source, const char *path, Error *error);

/* For the readers of each format: makes `n` layers for them to fill in. */
int oci_image_reserve_layers(OciImage *image, const char *name, size_t n, Error *error);
