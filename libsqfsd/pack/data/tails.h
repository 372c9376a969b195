/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Decides whether a file's tail is new, and gathers the new ones into fragment blocks. */

#include "base/hashmap.h"
#include "pack/data/read-back.h"

typedef struct TailIndex {
        Pipeline *pipeline;
        ReadBack *read_back;
        Hashmap owners; /* by hash, to the first inode with that tail */
        OpenFragment open[_CONTENT_KIND_MAX];
} TailIndex;

void tails_done(TailIndex *tails);

/* Looks ahead at a tail, and prefetches what it will probably be compared with. */
void tails_prefetch(TailIndex *tails, const FilePiece *piece);

/* Takes the next tail, and may add a full fragment block to the batch. Returns whether it was a duplicate.
 */
int tails_decide(TailIndex *tails, PackBatch *batch, const FilePiece *piece, Error *error);

/* Adds the open fragment blocks to the last batch. */
int tails_flush(TailIndex *tails, PackBatch *batch, Error *error);
