/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds an image's seal: its dm-verity tree, and whatever vouches for the tree's root hash. */

#include "seal/companions.h"
#include "seal/gpt.h"
#include "seal/partition-types.h"
#include "seal/verity.h"

typedef enum SealForm {
        SEAL_NONE,
        SEAL_BESIDE,    /* the tree is a file of its own */
        SEAL_APPENDED,  /* it follows the image in its file */
        SEAL_PARTITION, /* it is another partition of the image's disk */
} SealForm;

const char *seal_form_name(SealForm form);

typedef struct SealSearch {
        FilePart file;
        uint64_t image_offset, image_size;
        FilePart companions[_COMPANION_MAX];
} SealSearch;

typedef struct Seal {
        SealForm form;
        FilePart data; /* what the tree covers, or more */
        FilePart tree; /* from its superblock on */
        VerityHasher hasher;
        VerityLayout layout;
        RootHash root_hash; /* of the top block as it is; nothing has been compared with it */

        /* For SEAL_PARTITION. A disk with several signatures may have none that is known to be this seal's.
         */
        Gpt disk;
        const GptPartition *partitions[_ROLE_MAX];

        /* Why a new image cannot be sealed in the same way, or NULL. */
        const char *refusal;

        /* For SEAL_NONE: a sign that there is meant to be a seal, or NULL. */
        const char *doubt;
} Seal;

/* Leaves SEAL_NONE if there is none. One that is there but cannot be read is an error, which names no file.
 */
int seal_find(const SealSearch *search, Seal *seal, Error *error);

static inline FilePart partition_part(const FilePart *disk, const GptPartition *partition) {
        uint64_t start = MIN(partition->start, disk->size);

        return (FilePart){ disk->fd, disk->name, start, MIN(partition->size, disk->size - start) };
}
