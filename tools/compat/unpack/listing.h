/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The texts of unsquashfs that programs parse, column for column. */

#include "image/walk.h"

typedef struct CachedName {
        bool known;
        uint32_t id;
        char text[64];
} CachedName;

typedef struct UnsquashfsListing {
        Image *image;
        const char *top; /* what the root is called */
        bool details, numeric, utc;
        bool terminal;

        /* The host is slow to give a name, and an image has few owners. */
        CachedName users[16], groups[16];
} UnsquashfsListing;

/* `path` is as in a WalkEntry. */
int listing_print_entry(UnsquashfsListing *listing, const char *path, const ImageInode *inode, Error *error);

void listing_print_superblock(const UnsquashfsListing *listing, const char *file_name);
