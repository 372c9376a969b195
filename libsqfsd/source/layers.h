/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The tars of a container image, listed but not yet applied to the tree; edit/flatten.h does that.
 * tar/layers.c has the method. */

#include "source/source.h"

typedef struct TarInput {
        int fd;
        const char *name;

        /* A blob of a container image is this range of a regular file. Any other tar reaches from the
         * descriptor's position to the end. */
        bool is_blob;
        uint64_t start, size;

        /* Of the bytes as they are stored, and once decompressed. Either may be NULL. */
        const char *digest, *diff_id;
} TarInput;

typedef struct LayerMember {
        char *path;        /* like "usr/bin" */
        char *link_target; /* of a hard link, in the same form; else NULL */
        Inode *inode;      /* NULL for a hard link */
        bool link_has_content;
} LayerMember;

typedef struct LayerListing {
        const char *name;
        ARRAY(LayerMember) members; /* in the tar's order */
        Arena paths;
} LayerListing;

static inline void layer_listing_done(LayerListing *listing) {
        array_done(&listing->members);
        arena_done(&listing->paths);
}

/* Reads and checks `n` tars, the lowest first, and fills in as many zeroed listings, which the caller
 * releases even on failure. The inputs' descriptors and texts are borrowed for the source's life. Once for
 * each source. */
int source_list_layers(
        Source *source, const TarInput *inputs, size_t n, LayerListing *listings, Error *error);
