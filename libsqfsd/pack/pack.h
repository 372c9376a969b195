/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes an image from a source. The folders, in the order in which they fill the image:
 *
 *   reuse/   for a repack: stored blocks that are copied from the old image. Start at reuse.h.
 *   data/    the files' content, and the search for duplicates. Start at area.h, then runs.h and tails.h.
 *   tables/  inodes, directories and the other metadata. Start at tables.c. */

#include "pack/data/area.h"
#include "source/source.h"

/* Stores the source's files after whatever the area already holds, then writes the tables, the padding
 * and, last, the superblock. `ret_size` includes the padding. */
int pack_image(Source *source,
               Tree *tree,
               DataArea *area,
               const PackSettings *settings,
               const PackContext *context,
               uint64_t *ret_size,
               Error *error);

/* The values of PackContext.memory with which a pack runs at all, and at full speed. */
void pack_memory_range(uint32_t block_size, unsigned n_workers, uint64_t *ret_least, uint64_t *ret_best);
