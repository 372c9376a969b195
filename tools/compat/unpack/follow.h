/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Follows symbolic links in an image as unsquashfs does, which is stricter than base/resolve.h. These lead
 * nowhere: an absolute target, ".." in the root, and a path whose last name is "." or "..". */

#include "base/arena.h"
#include "base/array.h"
#include "image/image.h"

/* An entry, and the way to it from the root without links. */
typedef struct ResolvedEntry {
        const struct ResolvedEntry *parent; /* NULL for the root */
        unsigned depth;
        ImageInode inode;
        char name[];
} ResolvedEntry;

/* Zeroed but for the image, it is ready for use. It owns the entries that it gives. */
typedef struct LinkFollower {
        Image *image;
        Arena arena;
        ARRAY(const ResolvedEntry *) links; /* those that the latest call has followed */
} LinkFollower;

void follower_done(LinkFollower *follower);

/* NULL when memory runs out. */
const ResolvedEntry *
follower_add(LinkFollower *follower, const ResolvedEntry *parent, const char *name, const ImageInode *inode);

/* These move `*at` and return 1, or return 0 if the way leads nowhere. */
int follow_path(LinkFollower *follower, const ResolvedEntry **at, const char *path, Error *error);
int follow_link(LinkFollower *follower, const ResolvedEntry **at, Error *error);
