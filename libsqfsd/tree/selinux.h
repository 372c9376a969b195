/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* SELinux labels from a file_contexts file, through libselinux. The host needs no SELinux. */

#include "tree/tree.h"

typedef struct Labeler Labeler;

/* A file_contexts file, or one that libselinux would look for beside it, such as file_contexts.subs_dist. */
typedef struct ContextsFile {
        int fd;
        const char *name;
} ContextsFile;

/* The first file is the main one. Its name is borrowed for the labeler's life. */
int labeler_new(const ContextsFile *files, size_t n_files, Report *report, Labeler **ret, Error *error);
Labeler *labeler_free(Labeler *labeler);
DEFINE_CLEANUP(Labeler *, labeler_free);

/* Labels every entry or, without `replace`, those that have no label. An entry that no rule matches keeps
 * the label that it has, or else gets unlabeled_t. */
int labeler_apply(Labeler *labeler, Tree *tree, bool replace, Error *error);
