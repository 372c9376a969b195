/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One thread's reading of files, one after another, through their content providers. */

#include "tree/tree.h"

#define CONTENT_HANDLE_NULL ((ContentHandle){ .fd = -EBADF })

/* Closes the file that the handle has open, if it is another, and opens this one. NULL only closes. */
int reading_switch(ContentHandle *handle, const Inode *inode, Error *error);

int reading_read(ContentHandle *handle, uint64_t offset, void *bytes, size_t size, Error *error);

/* How much of the run, from the block at `offset` on, the provider knows to be whole blocks of zeros. */
int reading_measure_hole(ContentHandle *handle,
                         uint64_t offset,
                         uint64_t run_size,
                         uint32_t block_size,
                         uint64_t *ret,
                         Error *error);

void reading_done(ContentHandle *handle);
