/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* xz's branch filters. Each turns the relative targets of one processor's calls into absolute ones, which
 * repeat. Compressing a block once for each filter finds the best one; counting the repeats nearly always
 * does. */

#include "base/error.h"

/* The bit numbers of xz's options block. */
typedef enum Bcj {
        BCJ_X86,
        BCJ_POWERPC,
        BCJ_IA64,
        BCJ_ARM,
        BCJ_ARMTHUMB,
        BCJ_SPARC,
        BCJ_ARM64,
        BCJ_RISCV,
        _BCJ_MAX,
        BCJ_NONE = _BCJ_MAX,
} Bcj;

#define BCJ_BIT(filter) (1U << (filter))
#define BCJ_ALL (BCJ_BIT(_BCJ_MAX) - 1)

/* An xz stream numbers the filters in the same order. */
#define BCJ_FIRST_STREAM_ID 4

const char *bcj_name(Bcj filter);

/* The one among the allowed filters that will shrink the block most, or BCJ_NONE. */
Bcj bcj_choose(uint32_t allowed, const uint8_t *block, size_t size);

/* Refuses filters that the installed liblzma lacks. */
int xz_check_filters(uint32_t filters, Error *error);
