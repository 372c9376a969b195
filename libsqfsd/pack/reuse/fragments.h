/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Rewrites the fragment blocks that an edit has taken tails from, so that the removed bytes leave the image.
 * Blocks are read and written in order on the job's thread, and a batch of them is recompressed by the
 * workers in between. Tails never move to another block. */

#include "pack/reuse/reuse.h"

/* The files that still have their tails in one fragment block, by rising offset. */
typedef struct FragmentUse {
        ImageBlock block;
        Inode **files;
        size_t n_files;
        uint32_t index; /* in the new area */
        bool whole;     /* every byte is still referred to */
} FragmentUse;

static inline uint32_t tail_end(const Inode *file, uint32_t block_size) {
        return file->file.location.fragment_offset + file->file.size % block_size;
}

/* Closes the gaps in each block that is not whole, compresses it again and appends it to the area. */
int reuse_rewrite_fragments(const ReuseContext *reuse, const FragmentUse *uses, size_t n_uses, Error *error);
