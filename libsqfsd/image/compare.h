/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Compares the content of two files, in one image or in two. */

#include "image/walk.h"

typedef struct ComparedFile {
        Image *image;
        const char *image_name; /* for messages */
        const WalkEntry *entry;
        uint8_t *buffer; /* scratch of BLOCK_SIZE_MAX bytes */
} ComparedFile;

/* Returns 1 if they differ, or 0. */
int compare_content(const ComparedFile files[2], Error *error);
