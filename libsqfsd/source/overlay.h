/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Edits to a tree that came from an image. Paths follow the tree's own symlinks, but for their last name.
 * Descriptors and names are borrowed for the source's life. */

#include "source/source.h"
#include "tree/path.h"

/* Lays a directory or a tar over the tree, and obeys its whiteouts. */
int overlay_add_layer(Source *source, Tree *tree, int fd, const char *name, Report *report, Error *error);

/* Every path must exist. One may lie below another. */
int overlay_remove(Tree *tree, char *const *paths, size_t n_paths, Error *error);

/* Copies a file, or a directory with all that is in it, to `path`. What is new belongs to root. */
int overlay_put(Source *source, Tree *tree, int fd, const char *name, const char *path, Error *error);

/* The place of one name in a directory. */
Place overlay_place(const Tree *tree, Node *directory, const char *name);

/* Where a layer's directory `name` belongs: a symlink to a directory, or to nothing, leads there. */
int overlay_locate_directory(Tree *tree, Node *parent, const char *name, Place *ret, Error *error);
