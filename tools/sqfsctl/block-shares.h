/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Divides an image's stored data among its files, so that no byte counts twice. A block or a tail goes to
 * the first file that claims it. A fragment block is divided among its distinct tails by their lengths,
 * since nothing tells how well each of them compressed. */

#include "base/array.h"
#include "base/hashmap.h"
#include "image/walk.h"

typedef struct BlockShares {
        Image *image;
        Hashmap claimed_blocks; /* by their start */
        Hashmap tails;          /* by where they lie; an index of `tail_list`, plus 1 */
        Hashmap fragments;      /* by their index; an index of `fragment_bytes`, plus 1 */
        ARRAY(struct Tail) tail_list;
        ARRAY(uint64_t) fragment_bytes; /* the sum of each one's tails */
} BlockShares;

/* Walks the whole of `shares->image` to find the tails. The other members start zeroed. */
int block_shares_measure(BlockShares *shares, Error *error);
void block_shares_done(BlockShares *shares);

/* Adds the stored bytes of a file that no earlier call has claimed. */
int block_shares_claim(BlockShares *shares, const ImageInode *file, uint64_t *stored, Error *error);
