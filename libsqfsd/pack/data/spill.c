/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/spill.h"
#include "base/cleanup.h"
#include "base/temporary.h"

enum {
        NEVER_READ_BACK,
        READ_BACK_ONCE,
        READ_BACK_AGAIN,
        SPILLED,
};

static int state_of(const SpillFile *spill, size_t index) {
        return !spill->broken && index < spill->states.n ? spill->states.items[index] : NEVER_READ_BACK;
}

void spill_done(SpillFile *spill) {
        safe_close(spill->fd);
        array_done(&spill->states);
        free(spill->tail);
}

void spill_count_read_back(SpillFile *spill, size_t index) {
        while (spill->states.n <= index)
                if (array_append(&spill->states, NEVER_READ_BACK) < 0)
                        return;

        if (spill->states.items[index] < READ_BACK_AGAIN)
                spill->states.items[index]++;
}

void spill_offer(SpillFile *spill, size_t index, const uint8_t *bytes) {
        if (state_of(spill, index) != READ_BACK_AGAIN)
                return;

        if (!spill->tail) {
                spill->tail = malloc(spill->block_size);
                spill->fd = temporary_open_scratch(NULL);
        }

        spill->states.items[index] = SPILLED;
        spill->broken = !spill->tail ||
                        pwrite(spill->fd, bytes, spill->block_size, (off_t) index * spill->block_size) !=
                                (ssize_t) spill->block_size;

        /* The disk may be full, and closing gives the space back for the image. */
        if (spill->broken)
                spill->fd = safe_close(spill->fd);
}

bool spill_has(const SpillFile *spill, size_t index) {
        return state_of(spill, index) == SPILLED;
}

const uint8_t *spill_read(SpillFile *spill, size_t index, uint32_t offset, uint32_t size) {
        spill->broken = pread(spill->fd, spill->tail, size, (off_t) index * spill->block_size + offset) !=
                        (ssize_t) size;
        return spill->broken ? NULL : spill->tail;
}
