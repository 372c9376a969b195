/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The part of an image that rdsquashfs works on: an entry and all below it, less the kinds that the user
 * has left out. */

#include "base/hashmap.h"
#include "image/walk.h"

typedef struct Subtree {
        Image *image;           /* borrowed */
        unsigned skipped_types; /* 1 << InodeType */
        bool skip_empty;

        /* Set by subtree_open(). */
        char *path; /* like "usr/bin" or "" */
        const char *name;
        ImageInode top;
        Hashmap occupied; /* with `skip_empty`: the directories that keep something, by reference */
} Subtree;

/* The path may not lead through a symbolic link. */
int subtree_open(Subtree *subtree, const char *path, Error *error);
void subtree_done(Subtree *subtree);

/* Visits what is below the top, parents first. A top that is no directory is visited itself. */
typedef int (*SubtreeVisitor)(const Subtree *subtree, const WalkEntry *entry, void *userdata, Error *error);
int subtree_visit(
        const Subtree *subtree, bool recursive, SubtreeVisitor visit, void *userdata, Error *error);
