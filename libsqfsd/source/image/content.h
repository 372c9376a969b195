/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "image/image.h"
#include "tree/content.h"

/* Expands an image's files, to be stored anew. A file's `content.offset` is its inode reference. */
typedef struct ImageContent {
        ContentProvider provider;
        Image *image;
        const char *name; /* for messages */
} ImageContent;

ImageContent image_content(Image *image, const char *name);
