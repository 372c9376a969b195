/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Expands blocks on the pool to see whether they are sound, and keeps only the result: a size or an error.
 * Each block is checked once, however many files share it.
 *
 * The caller's thread collects blocks into a batch, reads them and submits the batch as one task. A fixed
 * ring of batches bounds the memory: before one is filled again, the caller waits for it and takes its
 * results. Workers write only to their batch and their workspace, so nothing is locked. */

#include "base/report.h"
#include "image/image.h"
#include "pool/pool.h"
#include "verify/damage.h"

typedef struct BlockChecker BlockChecker;

typedef struct BlockTotals {
        uint64_t n_blocks, n_damaged;
        uint64_t raw_bytes;    /* stored uncompressed, where damage cannot be detected */
        const char *objection; /* why Linux refuses one of the blocks, or NULL */
} BlockTotals;

/* Takes about `memory` bytes for blocks in flight. The other arguments are borrowed, and `damage` may be
 * NULL. */
int block_checker_new(Image *image,
                      const DamageMap *damage,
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

/* After block_checker_wait(): the expanded size, or -EBADMSG if the block is damaged or was never added. */
int block_checker_result(const BlockChecker *checker, const ImageBlock *block);
