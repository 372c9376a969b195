/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Makes the verity tree of an image, most of it while the image is still being written. */

#include "job/run.h"
#include "seal/verity.h"

typedef struct TreeWriter TreeWriter;

/* Of the parameters only the hash and the block sizes count. The image's file is borrowed. */
int tree_writer_new(const JobRun *run,
                    const VerityParameters *parameters,
                    const IoFile *image,
                    TreeWriter **ret,
                    Error *error);
TreeWriter *tree_writer_free(TreeWriter *writer);
DEFINE_CLEANUP(TreeWriter *, tree_writer_free);

/* The image is final up to `end`, but for its first 512 bytes. Calling this only saves time later. */
int tree_writer_follow(TreeWriter *writer, uint64_t end, Error *error);

typedef struct WrittenTree {
        uint64_t size;
        RootHash root_hash;
        Uuid disk_uuid, signature_uuid; /* for a disk that holds it */
} WrittenTree;

/* The image is complete, and a whole number of blocks. `target` starts at a multiple of the hash block size.
 */
int tree_writer_finish(
        TreeWriter *writer, uint64_t image_size, const IoFile *target, WrittenTree *ret, Error *error);
