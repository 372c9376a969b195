/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Copies ranges of one image into another, on a thread of its own, while the caller goes on to write new
 * files and the tables. The copy is system time and the tables are codec time, and each is about half of a
 * small edit. */

#include "image/image.h"
#include "pack/settings.h"

typedef struct RangeCopier RangeCopier;

/* All arguments are borrowed. */
int copier_new(const Image *image, const char *name, const PackContext *context, RangeCopier **ret);

/* Abandons a copy that is still running. */
RangeCopier *copier_free(RangeCopier *copier);
DEFINE_CLEANUP(RangeCopier *, copier_free);

/* Before copier_start(). Returns 0 or -ENOMEM. */
int copier_add(RangeCopier *copier, uint64_t from, uint64_t to, uint64_t size);

/* Likewise, for an image that is about to be replaced: its pages leave the page cache once they are copied,
 * and the new image takes their memory. In a virtual machine, memory that has lain free can cost more to
 * touch than the copy does. */
void copier_release_source(RangeCopier *copier);

/* With a serial work queue, or if no thread can be had, copier_finish() does the work. */
void copier_start(RangeCopier *copier);
int copier_finish(RangeCopier *copier, Error *error);
