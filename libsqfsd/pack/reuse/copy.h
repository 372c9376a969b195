/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Copies stretches of one image into another, on a thread of its own. The copy is the kernel's work and the
 * tables are the workers', so the two overlap well. */

#include "image/image.h"
#include "pack/settings.h"

typedef struct Copier Copier;

/* All arguments are borrowed. */
int copier_new(const Image *image, const char *name, const PackContext *context, Copier **ret);

/* Abandons a copy that is still running. */
Copier *copier_free(Copier *copier);
DEFINE_CLEANUP(Copier *, copier_free);

/* Before copier_start(). Returns 0 or -ENOMEM. */
int copier_add(Copier *copier, uint64_t from, uint64_t to, uint64_t size);

/* With a serial work queue, or if no thread can be had, copier_finish() does the work. */
void copier_start(Copier *copier);
int copier_finish(Copier *copier, Error *error);
