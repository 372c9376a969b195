/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Makes the hash blocks of a verity tree on the pool.
 *
 * One task makes one hash block. The caller's thread reads what that block covers, into a fixed circle of
 * buffers; before a buffer is used again, its result is handed to the sink. So results come in order, on the
 * caller's thread. */

#include "job/run.h"
#include "seal/verity.h"

#define TREE_HASHER_MEMORY MIB(2)

typedef struct TreeHasher TreeHasher;

/* The data, or a level of the tree. */
typedef struct HashInput {
        const IoFile *file;
        uint64_t offset;
        uint32_t block_size;
        uint64_t n_blocks;
} HashInput;

typedef struct HashSink {
        int (*take)(void *userdata, uint64_t index, const uint8_t *hash_block, Error *error);
        void *userdata;
} HashSink;

/* The verity hasher is borrowed. */
int tree_hasher_new(
        const JobRun *run, const VerityHasher *verity, HashSink sink, TreeHasher **ret, Error *error);
TreeHasher *tree_hasher_free(TreeHasher *hasher);
DEFINE_CLEANUP(TreeHasher *, tree_hasher_free);

/* Starts on the hash blocks from `first` up to, but without, `end`. */
int tree_hasher_add(TreeHasher *hasher, const HashInput *input, uint64_t first, uint64_t end, Error *error);

/* Returns once the sink has had all that were added. */
int tree_hasher_flush(TreeHasher *hasher, Error *error);

/* What a level of the tree is made from. Both files start where their first block or superblock does. */
HashInput tree_level_input(const VerityParameters *parameters,
                           const VerityLayout *layout,
                           unsigned level,
                           const IoFile *data,
                           const IoFile *tree);
