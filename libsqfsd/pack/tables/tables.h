/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "pack/settings.h"
#include "tree/tree.h"

/* Writes every table of a finished tree whose files all have their location, starting at `position`.
 * Fills in the superblock's counts, root inode, table offsets and bytes_used. The work queue is otherwise
 * idle. */
int tables_write(Tree *tree,
                 const FragmentEntry *fragments,
                 uint32_t n_fragments,
                 uint64_t position,
                 const PackSettings *settings,
                 const PackContext *context,
                 ImageHeader *header,
                 Error *error);
