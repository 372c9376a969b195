/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One run of unsquashfs, once its flags are read, and what its modes share. */

#include "compat/unpack/input.h"
#include "compat/unpack/listing.h"
#include "compat/unpack/selection.h"

typedef struct Unsquashfs {
        InputImage input;
        Selection selection;
        UnsquashfsListing listing;
        XattrFilter xattrs;
} Unsquashfs;

/* Fills in a zeroed state, but for the selection. */
int unsquashfs_open(Unsquashfs *state, Command *command, Error *error);
void unsquashfs_done(Unsquashfs *state);

int unsquashfs_list(Unsquashfs *state, Error *error);

/* selection_walk(), with the image's name before an error. */
int unsquashfs_walk(const Unsquashfs *state, SelectionVisitor visit, void *userdata, Error *error);

/* Like the reader's own, without the attributes that the flags leave out. */
int unsquashfs_xattrs_begin(const Unsquashfs *state,
                            const ImageInode *inode,
                            XattrCursor *ret,
                            Error *error);
int unsquashfs_xattrs_next(const Unsquashfs *state, XattrCursor *cursor, ImageXattr *ret, Error *error);

/* What the original's progress bar leaves on standard output, after this many steps. */
void unsquashfs_end_progress(const Unsquashfs *state, uint64_t n_steps);
