/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Small duplicates in no order would each cost a whole fragment block's read-back. So a block that was read
 * back twice moves, expanded, to a scratch file, where one tail can be read alone. This only saves time:
 * when the file cannot be made, written or read, blocks are read back as before. */

#include "base/array.h"

typedef struct SpillFile {
        uint32_t block_size;
        int fd;
        bool broken;
        ARRAY(uint8_t) states; /* for each fragment block */
        uint8_t *tail;
} SpillFile;

#define SPILL_FILE_NULL(size) ((SpillFile){ .block_size = (size), .fd = -EBADF })

void spill_done(SpillFile *spill);

void spill_count_read_back(SpillFile *spill, size_t index);

/* Takes a block that is leaving memory, if it has earned that. */
void spill_offer(SpillFile *spill, size_t index, const uint8_t *bytes);

bool spill_has(const SpillFile *spill, size_t index);

/* Valid until the next call; NULL on failure. */
const uint8_t *spill_read(SpillFile *spill, size_t index, uint32_t offset, uint32_t size);
