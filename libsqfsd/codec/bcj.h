/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* xz's branch filters (BCJ: branch, call, jump). Each turns the relative targets of one processor's calls
 * into absolute ones, so that all calls of one function become the same bytes. */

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

/* Refuses filters that the installed liblzma lacks. */
int xz_check_filters(uint32_t filters, Error *error);
