/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Appending, as mksquashfs means it: a whole new source is packed, and the entries of an old image's root
 * join those of the new root. Nothing is merged or replaced.
 *
 * The old entries are set aside while the source fills and edits the tree, so no option reaches them. */

#include "source/image/tree.h"

/* Leaves the tree empty, and returns a directory with all that it held. With a `name`, that directory has
 * only the old root, under this name. */
int append_set_aside(Tree *tree, const char *name, Node **ret, Error *error);

/* Moves them back into the root, which has none of their names, and finishes the tree. */
int append_join(Tree *tree, const Node *old, Report *report, Error *error);

typedef struct SharedContent {
        uint64_t n_files, n_bytes;
} SharedContent;

/* Each file of the tree whose content the image holds already loses its provider, and gets the location of
 * that content. Call it before the old entries are back, and before their data is moved. */
int append_share_content(Tree *tree,
                         Image *image,
                         const char *name,
                         const ImageInventory *inventory,
                         Report *report,
                         SharedContent *ret,
                         Error *error);
