/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "staging/staging.h"
#include "tree/tree.h"

/* Provides the files whose content has changed, each byte from the image or from a data file. */
typedef struct StagedContent {
        ContentProvider whole, patched; /* the second is for files that keep some of the image's blocks */
        const Staging *staging;
        Image *image;
        const char *name; /* of the image */
} StagedContent;

StagedContent staged_content(const Staging *staging, Image *image, const char *name);

/* Gives a regular file its staged size, time and content. Its inode is as the image has it, or is new. */
int staged_content_attach(
        StagedContent *content, const StagedNode *node, Arena *arena, Inode *inode, Error *error);
