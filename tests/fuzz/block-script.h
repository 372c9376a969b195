/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Grows a fuzzer's short input into a block of up to 1 MiB, with matches of any length and distance. The
 * input is a script: each step is one byte for what to do, and then its numbers. */

#include <string.h>

#include "fuzz.h"

typedef struct BlockScript {
        const uint8_t *next, *end;
        size_t noise_left; /* noise is slow to compress, so a script gets only so much */
} BlockScript;

enum {
        STEP_LITERALS, /* from the script */
        STEP_COPY,
        STEP_NOISE,      /* of a chosen alphabet */
        STEP_NOISY_COPY, /* short matches at one distance, as in a table */
        _STEP_MAX,
};

/* 0 after the end. */
static inline uint8_t script_byte(BlockScript *script) {
        return script->next < script->end ? *script->next++ : 0;
}

/* From 1 to 2^20, with each number of bits as likely as another. */
static inline uint32_t script_number(BlockScript *script) {
        unsigned bits = script_byte(script) % 21;
        uint32_t value = 0;

        for (unsigned i = 0; i < bits; i += 8)
                value |= (uint32_t) script_byte(script) << i;
        return 1 + value % (1U << bits);
}

static inline uint8_t script_noise(uint64_t *state) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        return *state >> 56;
}

/* Returns the block's size. */
static inline size_t script_run(BlockScript *script, uint8_t *block, size_t capacity) {
        uint64_t noise = 0;
        size_t at = 0;

        while (script->next < script->end && at < capacity) {
                unsigned step = script_byte(script) % _STEP_MAX;
                size_t length = script_number(script), distance = 0;
                uint8_t mask = 0;

                length = MIN(length, capacity - at);
                if (step == STEP_COPY || step == STEP_NOISY_COPY)
                        distance = 1 + (script_number(script) - 1) % MAX(at, 1U);
                if (step == STEP_NOISE || step == STEP_NOISY_COPY) {
                        mask = script_byte(script);
                        length = MIN(length, script->noise_left);
                        script->noise_left -= length;
                }
                if (step == STEP_LITERALS)
                        length = MIN(length % 256, (size_t) (script->end - script->next));

                for (; length > 0; length--, at++)
                        if (step == STEP_LITERALS)
                                block[at] = script_byte(script);
                        else if (step == STEP_NOISE || at == 0)
                                block[at] = script_noise(&noise) & mask;
                        else if (step == STEP_NOISY_COPY && script_noise(&noise) <= mask)
                                block[at] = script_noise(&noise);
                        else
                                block[at] = block[at - distance];
        }
        return at;
}
