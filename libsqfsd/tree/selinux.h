/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* SELinux labels from a file_contexts file, through libselinux. The host needs no SELinux. */

#include "tree/tree.h"

typedef struct Labeler Labeler;

/* The name is borrowed for the labeler's life. */
int labeler_new(int fd, const char *name, Report *report, Labeler **ret, Error *error);
Labeler *labeler_free(Labeler *labeler);
DEFINE_CLEANUP(Labeler *, labeler_free);

/* Labels every entry that a rule matches or, without `replace`, those of them that have no label. */
int labeler_apply(Labeler *labeler, Tree *tree, bool replace, Error *error);
