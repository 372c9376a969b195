/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds the tails that are already stored, and gathers the others into fragment blocks. area.h has the
 * terms.
 *
 * A tail is smaller than a block, so it is all there at once. A hash table leads to the earlier tails of the
 * same hash and size, and each is compared with it inside its fragment block (read-back.h). If one is equal,
 * the file gets that one's place. Otherwise the tail joins the open fragment block for its kind of content,
 * which is handed to the batch when the next tail does not fit.
 *
 * Runs and tails are shared independently: two files can have one in common and not the other. Only the
 * first of equal tails enters the table, so at most one candidate can match. Only the sequencer calls these.
 */

#include "base/hashmap.h"
#include "pack/data/read-back.h"

typedef struct TailIndex {
        Pipeline *pipeline;
        ReadBack *read_back;
        Hashmap owners; /* by hash, to the first inode with that tail */
        OpenFragment open[OPEN_FRAGMENTS_MAX];
} TailIndex;

void tails_done(TailIndex *tails);

/* Called ahead of tails_decide(): starts to read back what the tail will probably be compared with. */
void tails_prefetch(TailIndex *tails, const FilePiece *piece);

/* Takes the next tail, and may add a full fragment block to the batch. Returns whether it was a duplicate.
 */
int tails_decide(TailIndex *tails, PackBatch *batch, const FilePiece *piece, Error *error);

/* Adds the open fragment blocks to the last batch. */
int tails_flush(TailIndex *tails, PackBatch *batch, Error *error);
