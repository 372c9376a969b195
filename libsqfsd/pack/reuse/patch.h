/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Stores the files of which only some blocks have changed. A run can have no gap, so each gets a new one, of
 * old blocks that are copied and new ones that the workers compress, a batch at a time. A tail that has
 * changed becomes a short last block. */

#include "pack/reuse/reuse.h"

static inline bool file_is_patched(const Inode *file) {
        return file->file.content.provider && file->file.content.provider->keeps_block;
}

/* Appends the files' runs to the area, and leaves the old blocks to the copier, which has not started. The
 * files then have their locations, and no provider. */
int reuse_patch_files(const ReuseContext *reuse,
                      Tree *tree,
                      Inode *const *files,
                      size_t n_files,
                      RangeCopier *copier,
                      Error *error);
