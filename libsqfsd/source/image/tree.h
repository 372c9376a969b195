/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Loads an image's files into a tree that can be edited. Edits remove and replace nodes, so what is needed
 * later of the state before them is kept in an inventory. */

#include "base/hashmap.h"
#include "image/image.h"
#include "tree/tree.h"

/* One name of a file that is not empty, as the image had it. */
typedef struct InventoryFile {
        const Node *node;
        const Inode *inode;
        uint64_t reference;    /* of the inode in the image */
        uint64_t content_hash; /* of where the content is stored, so hard links and duplicates share it */
} InventoryFile;

/* What the image held before any edit. */
typedef struct ImageInventory {
        ARRAY(InventoryFile) files;
        Hashmap inodes;        /* by reference; all but the root */
        Hashmap fragment_ends; /* by fragment block: where its last tail ends */
} ImageInventory;

void image_inventory_done(ImageInventory *inventory);

/* Fills a new tree. Files get `provider`, with their inode reference as the offset. If that is NULL, they
 * get their location in the image instead. */
int image_read_tree(Image *image,
                    ContentProvider *provider,
                    Tree *tree,
                    Report *report,
                    ImageInventory *ret,
                    Error *error);

/* After the edits: warns of content that lost a name but is still in the tree under another. */
int image_inventory_warn_of_remaining(const ImageInventory *inventory,
                                      Tree *tree,
                                      Report *report,
                                      Error *error);
