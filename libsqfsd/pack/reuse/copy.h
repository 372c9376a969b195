/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Copies ranges of one image into another, on a thread of its own. The copy is the kernel's work and the
 * tables are the workers', so the two overlap well. */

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

/* With a serial work queue, or if no thread can be had, copier_finish() does the work. */
void copier_start(RangeCopier *copier);
int copier_finish(RangeCopier *copier, Error *error);
