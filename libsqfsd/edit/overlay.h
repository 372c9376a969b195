/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Edits to a tree that came from an image. Paths follow the tree's own symlinks, but for their last name.
 * Descriptors and names are borrowed for the source's life. */

#include "base/hashmap.h"
#include "source/source.h"
#include "tree/path.h"

/* Lays a directory or a tar over the tree, and obeys its whiteouts. */
int overlay_add_layer(Source *source, Tree *tree, int fd, const char *name, Report *report, Error *error);

/* Every path must exist. One may lie below another. */
int overlay_remove(Tree *tree, char *const *paths, size_t n_paths, Error *error);

typedef struct PutEntry {
        const Node *node;
        const Inode *inode;
} PutEntry;

/* What has been put into one tree. The caller sets the first two fields. */
typedef struct PutState {
        Source *source;
        Tree *tree;
        ARRAY(PutEntry) entries;
        Hashmap copies; /* from an inode that was read from the host to the tree's copies of it */
} PutState;

void put_state_done(PutState *state);

/* Copies a file, or a directory with all that is in it, to `path`. What is new belongs to root. */
int overlay_put(PutState *state, int fd, const char *name, const char *path, Error *error);

/* After all edits: warns of each entry that was put, and then removed or replaced. */
int put_warn_of_undone(const PutState *state, Report *report, Error *error);

/* The place of one name in a directory. */
TreeLocation overlay_place(const Tree *tree, Node *directory, const char *name);

/* Where a layer's directory `name` belongs: a symlink to a directory, or to nothing, leads there. */
int overlay_locate_directory(Tree *tree, Node *parent, const char *name, TreeLocation *ret, Error *error);
