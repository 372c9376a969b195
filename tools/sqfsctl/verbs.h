/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/command.h"

/* In the order of --help. X(ls) stands for `const Verb verb_ls`, in verb-ls.c. */
/* clang-format off */
#define VERBS(X) \
        /* Images */ \
        X(pack) \
        X(unpack) \
        X(repack) \
        X(build) \
        X(watch) \
        /* Looking inside */ \
        X(ls) \
        X(cat) \
        X(info) \
        X(du) \
        X(diff) \
        X(mount) \
        X(unmount) \
        X(exec) \
        X(verify) \
        X(scan) \
        /* The daemon */ \
        X(status) \
        X(jobs) \
        X(wait) \
        X(cancel) \
        /* The rest */ \
        X(cache) \
        X(help) \
        X(completion)
/* clang-format on */

#define DECLARE_VERB(name) extern const Verb verb_##name;
VERBS(DECLARE_VERB)

#define VERB_POINTER(name) &verb_##name,
#define ALL_VERBS ((const Verb *const[]){ VERBS(VERB_POINTER) NULL })
