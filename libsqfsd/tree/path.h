/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finding and placing entries by path. Paths start at `top`, with or without a slash, and never leave it.
 * Errors do not repeat the path: the caller knows best how to name it. */

#include "base/limits.h"
#include "tree/tree.h"

typedef enum PathFlags {
        PATH_FOLLOW = 1 << 0,       /* follow symlinks on the way, within the tree */
        PATH_FOLLOW_LAST = 1 << 1,  /* and one at the end */
        PATH_MAKE_PARENTS = 1 << 2, /* missing directories on the way: implicit, 0755, root's, time 0 */
} PathFlags;

/* Where a path leads, whether or not anything is there. */
typedef struct TreeLocation {
        Node *directory; /* NULL if the path names `top` */
        Node *node;      /* NULL if the name is free */
        char name[LIMIT_NAME + 1];
} TreeLocation;

/* Fails with -ENOENT if a directory on the way is missing, and with -ENOTDIR if it is something else. */
int tree_locate(Tree *tree, Node *top, const char *path, PathFlags flags, TreeLocation *ret, Error *error);

/* Puts a directory at a free location, or fails. */
typedef int (*ParentMaker)(TreeLocation *at, void *userdata, Error *error);

/* The same from the root, for a caller that describes missing parents itself. */
int tree_locate_making(Tree *tree,
                       const char *path,
                       PathFlags flags,
                       ParentMaker make_parent,
                       void *userdata,
                       TreeLocation *ret,
                       Error *error);

/* Like tree_locate(), for an entry that must exist. */
int tree_lookup(Tree *tree, Node *top, const char *path, PathFlags flags, Node **ret, Error *error);

/* Puts an inode at a location, and updates `location->node`. A directory that meets a directory only passes
 * on its metadata; in every other case, what was there is gone. */
int tree_put(Tree *tree, TreeLocation *location, Inode *inode, Error *error);

/* Moves all that is in the tree, and the root's metadata, down to `prefix`. */
int tree_push_down(Tree *tree, const char *prefix, Error *error);
