/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds the files whose run of blocks is already stored. area.h has the terms.
 *
 * The problem. Compressing is nearly all of a pack's time, so a duplicate must be found before that. But a
 * file may be larger than memory, and may come from a pipe that cannot be read again. So each block has to
 * be judged as it passes, although only the last can show that the whole run is a duplicate.
 *
 * The method. A run is a sequence of elements, one for each word of its block list: a data block, or a whole
 * hole. The stored runs of one size and format form prefix trees, one for each first element. Each run
 * branches off its parent at the first element where the two differ:
 *
 *     element   0  1  2  3
 *     run A     a  b  c  d      no parent
 *     run B     .  .  x  y      branches off A at 2
 *     run C     .  .  .  z      branches off B at 3
 *
 * A file walks down such a tree, whose root it finds as a branch at element 0. Each of its elements is
 * compared with that of the run which it has matched so far, and then with the runs that branch off there,
 * which a hash table finds. A block that matches is dropped: it is neither compressed nor kept. If the file
 * gets to its end like this, it is a duplicate and shares that run's block list.
 *
 * Where nothing matches, the file becomes a new branch, and no more of it is compared. A run must be stored
 * without a gap, so it needs its own copy of the blocks that it has dropped. They equal the parent's, and
 * commit.c copies those within the image, already compressed. The rest goes to the workers. The file
 * "a b x w" would follow A for two elements and B for one, fail against B and C, and be stored as a copy of
 * B's first three blocks and then w.
 *
 * Invariants:
 *   - A data block matches only after its bytes were compared (read-back.h).
 *   - No two stored runs are equal, and at most one branch can match an element. So neither the order of
 *     the candidates nor the hash's random seed shows in the image.
 *   - A run is compared only from its branch on. Before that, a file that agrees with it is still
 *     following an ancestor.
 *   - Memory is 16 bytes for each stored element, and nothing for the blocks of a hole or of a duplicate.
 *
 * Only the sequencer calls these, with each file's pieces in order. */

#include "base/hashmap.h"
#include "pack/data/read-back.h"

/* A node of the prefix tree. */
typedef struct StoredRun {
        uint64_t size;
        size_t first_word;              /* among the area's words */
        const struct StoredRun *parent; /* NULL if it differs from all others in its first element */
        uint32_t branch_element;        /* the first in which it differs from the parent */
        uint32_t format;                /* from file_run_format() */
} StoredRun;

/* How far one file has come in the tree. */
typedef struct RunCursor {
        const Inode *inode;
        uint64_t run_size;
        uint32_t format;
        bool deduplicated;
        uint32_t n_elements;    /* that have been dealt with */
        const StoredRun *run;   /* that has those elements */
        uint32_t n_hole_blocks; /* that follow them, in a hole that may go on in the next piece */
} RunCursor;

typedef struct RunIndex {
        Pipeline *pipeline;
        ReadBack *read_back;
        Arena arena;
        Hashmap branches; /* the tree's edges: from branch_key() to the StoredRun */

        /* The low 32 bits of each block's hash, indexed like the area's words. A block whose hash differs
         * need not be read back. */
        ARRAY(uint32_t) hashes;

        /* The file that is being decided. */
        RunCursor decided;
        bool is_new;        /* it has branched, so `decided.run` is its own */
        uint64_t data_size; /* outside its holes */

        /* The file that is being prefetched for, which goes by hashes alone and so may be wrong. */
        RunCursor predicted;
} RunIndex;

void runs_done(RunIndex *runs);

/* Called ahead of runs_decide(): starts to read back what the piece will probably be compared with. */
void runs_prefetch(RunIndex *runs, const FilePiece *piece);

/* Takes the next block or hole, and adds what has to be stored for it to the batch's items. */
int runs_decide(RunIndex *runs, PackBatch *batch, const FilePiece *piece, Error *error);
