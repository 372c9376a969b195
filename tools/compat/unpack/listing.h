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
        const char *top;  /* what the root is called */
        int64_t all_time; /* stands for every entry's time, unless it is negative */
        bool details, numeric, seconds, utc;
        bool concise; /* of directories, only the empty ones */
        bool terminal;

        /* The host is slow to give a name, and an image has few owners. */
        CachedName users[16], groups[16];
} UnsquashfsListing;

static inline uint32_t listing_time(const UnsquashfsListing *listing, const ImageInode *inode) {
        return listing->all_time >= 0 ? listing->all_time : inode->mtime;
}

/* `path` is as in a WalkEntry. */
int listing_print_entry(UnsquashfsListing *listing, const char *path, const ImageInode *inode, Error *error);

void listing_print_superblock(const UnsquashfsListing *listing, const char *file_name);
