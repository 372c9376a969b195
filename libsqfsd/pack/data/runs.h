/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Decides, a block at a time, whether a file's run is new. No file is ever held whole.
 *
 * The stored runs of one size form a tree: each branches off another at the first block where they differ.
 * A file follows that tree, comparing and discarding its blocks. Where no branch fits, it becomes one: the
 * stored blocks that it has matched are copied, and the rest of it is compressed. */

#include "base/hashmap.h"
#include "pack/data/read-back.h"

typedef struct StoredRun {
        uint64_t size;
        uint64_t first_word;
        const struct StoredRun *parent; /* NULL if it differs from all others in its first block */
        uint64_t branch_block;
} StoredRun;

typedef struct RunIndex {
        Pipeline *pipeline;
        ReadBack *read_back;
        Arena arena;
        Hashmap branches;       /* by size, parent, block and hash, to the StoredRun */
        ARRAY(uint32_t) hashes; /* for each of the area's words */

        /* The file in hand. */
        const StoredRun *current;
        bool is_new;
        uint64_t data_size;

        const StoredRun *predicted; /* what the file that the prefetch has in hand seems to match */
} RunIndex;

void runs_done(RunIndex *runs);

/* Looks ahead at a block or hole, and prefetches what it will probably be compared with. */
void runs_prefetch(RunIndex *runs, const FilePiece *piece);

/* Takes the next block or hole, and adds to the batch's items. */
int runs_decide(RunIndex *runs, PackBatch *batch, const FilePiece *piece, Error *error);
