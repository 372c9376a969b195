/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Tries blocks on the pool, each once however many files share it, and remembers what came of it.
 * The caller's thread does the reading. */

#include "base/report.h"
#include "image/image.h"
#include "pool/pool.h"

typedef struct BlockChecker BlockChecker;

typedef struct BlockTotals {
        uint64_t n_blocks, n_damaged;
        uint64_t raw_bytes;    /* in which no damage can show */
        const char *objection; /* why Linux refuses one of the blocks, or NULL */
} BlockTotals;

/* Takes about `memory` bytes for blocks in flight. The other arguments are borrowed. */
int block_checker_new(Image *image,
                      const CodecOptions *options,
                      WorkQueue *queue,
                      Report *report,
                      uint64_t memory,
                      BlockChecker **ret,
                      Error *error);
BlockChecker *block_checker_free(BlockChecker *checker);
DEFINE_CLEANUP(BlockChecker *, block_checker_free);

/* Anything but a hole. A damaged block is a result, and no error. */
int block_checker_add(BlockChecker *checker, const ImageBlock *block, Error *error);

/* Waits for all blocks so far. More can be added afterwards. */
int block_checker_wait(BlockChecker *checker, BlockTotals *ret, Error *error);

/* The expanded size of a settled block; or -EBADMSG, for one that was never added too. */
int block_checker_result(const BlockChecker *checker, const ImageBlock *block);
