/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The size of the flash partition labelled "firmware", from the device trees that a firmware file carries.
 * Private to this folder. */

#include "wrapper/file.h"

/* Whether libfdt can safely walk these untrusted bytes, which are aligned and hold at least a header. */
bool device_tree_is_sound(const void *tree, size_t size);

/* What the trees seen so far say. Starts zeroed. */
typedef struct FirmwarePartition {
        const char *parser; /* may be set first: the "compatible" of a vendor's header that starts it */

        uint64_t size;          /* 0 until a tree has one */
        uint32_t header_offset; /* where in the partition the uImage or FIT starts */
        bool uncertain;

        /* The work done, which is bounded. */
        unsigned n_trees;
        uint64_t n_bytes;
} FirmwarePartition;

/* Adds the trees in a span that holds a kernel or a tree, compressed or not. */
int firmware_partition_search(FirmwarePartition *partition,
                              const WrapperFile *file,
                              Span span,
                              Error *error);

/* For a uImage, FIT or vendor's header at `header`. The limit has no source unless the partition is certain.
 */
static inline WrapperLimit firmware_partition_limit(const FirmwarePartition *partition, uint64_t header) {
        if (partition->uncertain || partition->size <= partition->header_offset)
                return (WrapperLimit){};

        /* What precedes the header in the partition need not be in the file. */
        uint64_t present = MIN(header, (uint64_t) partition->header_offset);
        return (WrapperLimit){ header - present, partition->size - (partition->header_offset - present),
                               "the partition \"firmware\" in the kernel's device tree" };
}
