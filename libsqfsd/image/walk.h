/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Visits a tree depth first, in the order of its listings. It refuses a directory that is reached twice,
 * listings that overlap, a name that comes twice, and nesting beyond LIMIT_DEPTH, so its work is bounded by
 * the size of the tables. Its messages name the path at fault. */

#include "image/image.h"

typedef struct ImageWalk ImageWalk;

/* Valid until the walk's next step. */
typedef struct WalkEntry {
        const char *path; /* from the image's root, without a leading slash; "" for the root */
        size_t path_size;
        const char *name; /* the end of `path` */
        unsigned depth;   /* 0 for the top of the walk */
        bool leaving;     /* a directory comes a second time, after its children */
        ImageInode inode;
} WalkEntry;

/* `top` may be of any type, and comes first, under `path`. For the whole tree: image_root() and "". */
int image_walk_new(Image *image, const ImageInode *top, const char *path, ImageWalk **ret, Error *error);
ImageWalk *image_walk_free(ImageWalk *walk);
DEFINE_CLEANUP(ImageWalk *, image_walk_free);

/* Returns 1, or 0 after the last. After an error the walk can only be freed. */
int image_walk_next(ImageWalk *walk, const WalkEntry **ret, Error *error);

/* Leaves out the children of the directory that was just given, and its `leaving` step. */
void image_walk_skip(ImageWalk *walk);

/* Puts an entry's path before an error, without the middle of a very long one. Returns the code. */
int image_prefix_path(Error *error, int code, const char *path);
