/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <errno.h>
#include <stdlib.h>

#include "encode/gzip/search.h"

#define N_WIDTHS 3
#define HEADS_SIZE (N_WIDTHS * sizeof(uint16_t) << WINDOW_HASH_BITS)

uint64_t window_finder_memory(size_t capacity) {
        return HEADS_SIZE + N_WIDTHS * sizeof(uint16_t) * capacity;
}

int window_finder_init(WindowFinder *finder, size_t capacity) {
        void *memory = calloc(1, window_finder_memory(capacity));

        if (!memory)
                return -ENOMEM;

        uint16_t *links = (uint16_t *) memory + HEADS_SIZE / sizeof(uint16_t);
        *finder = (WindowFinder){
                .heads = memory,
                .links3 = links,
                .links4 = links + capacity,
                .links8 = links + 2 * capacity,
        };
        return 0;
}

void window_finder_done(WindowFinder *finder) {
        free(finder->heads);
        *finder = (WindowFinder){};
}

static inline uint16_t link_word(uint16_t *heads, uint64_t bytes, unsigned width, uint32_t position) {
        /* The multiplier is 2^64 over the golden ratio. The shift drops the bytes beyond the width. */
        uint64_t hash = bytes * (UINT64_C(0x9e3779b97f4a7c15) << (64 - 8 * width));
        uint16_t *head = &heads[hash >> (64 - WINDOW_HASH_BITS)], link = position - 1 - *head;

        *head = position;
        return link;
}

void window_finder_load(WindowFinder *finder, const uint8_t *block, size_t size) {
        finder->size = size;
        finder->data = block;
        memset(finder->heads, 0, HEADS_SIZE);

        for (uint32_t position = 0; position < size; position++) {
                uint64_t bytes = peek_le64(finder->data + position);

                finder->links3[position] = link_word(finder->heads[0], bytes, 3, position);
                finder->links4[position] = link_word(finder->heads[1], bytes, 4, position);
                finder->links8[position] = link_word(finder->heads[2], bytes, 8, position);
        }
}
