/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How an inode is stored, beyond what it means. Outside the reader, only a dump of an inode needs this. */

#include "image/image.h"

/* Where an inode's user or group first stands in the id table. */
unsigned image_id_index(const Image *image, uint32_t id);

/* A directory's index. */
typedef struct IndexCursor {
        ListingIndex entry;
        char name[LIMIT_NAME + 1];
        MetadataCursor at;
        uint32_t left;
} IndexCursor;

#define INDEX_CURSOR(directory) ((IndexCursor){ .at = (directory)->rest, .left = (directory)->n_index })

/* Returns 1, or 0 after the last. */
int directory_index_next(Image *image, IndexCursor *cursor, Error *error);
