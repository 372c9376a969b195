/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The algorithms that a FIT's hash nodes may name. Private to this folder. */

#include "wrapper/digest.h"

typedef struct FitHash {
        const char *name;
        size_t size; /* 2 and 4 are the CRCs */
        DigestAlgorithm digest;
} FitHash;

/* NULL if the name is unknown, or the algorithm is not to be had on this host. */
const FitHash *fit_hash_find(const char *name);

/* `ret` takes the value as the tree stores it. */
int fit_hash_compute(const FitHash *hash, const WrapperFile *file, Span span, uint8_t *ret, Error *error);
