/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Decides whether a file's tail is new, and gathers the new ones into fragment blocks. */

#include "base/hashmap.h"
#include "pack/data/read-back.h"

typedef struct Tails {
        Pipeline *pipeline;
        Recall *recall;
        Hashmap owners; /* by hash, to the first inode with that tail */
        OpenFragment open[_CONTENT_KIND_MAX];
} Tails;

void tails_done(Tails *tails);

/* Looks ahead at a tail, and prefetches what it will probably be compared with. */
void tails_scout(Tails *tails, const Piece *piece);

/* Takes the next tail, and may add a full fragment block to the batch. Returns whether it was a duplicate.
 */
int tails_decide(Tails *tails, Batch *batch, const Piece *piece, Error *error);

/* Adds the open fragment blocks to the last batch. */
int tails_flush(Tails *tails, Batch *batch, Error *error);
