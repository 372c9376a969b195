/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A scratch file for fragment blocks that keep being needed after they have left the cache.
 *
 * To compare one tail, its whole fragment block has to be read back and expanded. Small duplicates in random
 * order would each pay for that, since read-back.c's cache cannot hold all blocks. So a block that was read
 * back twice is written here, expanded, when it is next evicted. From then on a comparison reads just the
 * tail, and no block is read back a third time. Once is not enough, because a second copy of a tree in the
 * same order needs each block exactly once.
 *
 * Block N lies at N times the block size, so the file is sparse and needs no index. It only saves time: when
 * it cannot be made, written or read, blocks are read back as before. */

#include "base/array.h"

typedef struct SpillFile {
        uint32_t block_size;
        int fd;                /* opened on first use */
        bool broken;           /* a call has failed, and the file is given up */
        ARRAY(uint8_t) states; /* for each fragment block: how often it was read back, or that it is here */
        uint8_t *tail;         /* the result of spill_read() */
} SpillFile;

#define SPILL_FILE_NULL(size) ((SpillFile){ .block_size = (size), .fd = -EBADF })

void spill_done(SpillFile *spill);

void spill_count_read_back(SpillFile *spill, size_t index);

/* For a block that is being evicted: writes it to the file if it was read back twice. */
void spill_offer(SpillFile *spill, size_t index, const uint8_t *bytes);

bool spill_has(const SpillFile *spill, size_t index);

/* A part of a block that the file has. Valid until the next call; NULL on failure. */
const uint8_t *spill_read(SpillFile *spill, size_t index, uint32_t offset, uint32_t size);
