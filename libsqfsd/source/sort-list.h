/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A sort file, as mksquashfs reads them: a path and a priority on each line. Files are stored from the
 * highest priority down. An entry that is not listed has its directory's, and the root's is 0.
 *
 * Beyond mksquashfs, a line may end with storage flags in brackets, which are inherited with the priority.
 */

#include "tree/tree.h"

typedef struct SortList SortList;

int sort_list_read(int fd, const char *name, Report *report, SortList **ret, Error *error);
SortList *sort_list_free(SortList *list);
DEFINE_CLEANUP(SortList *, sort_list_free);

/* Reorders files of a finished tree, and gives them their flags. Those of equal priority keep their order.
 */
int sort_list_apply(
        const SortList *list, Tree *tree, const Node **files, size_t n_files, Report *report, Error *error);
