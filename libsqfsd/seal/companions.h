/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The files beside an image in which systemd looks for its seal. */

#include <stdio.h>
#include <string.h>

#include "base/macro.h"

typedef enum CompanionKind {
        COMPANION_TREE,
        COMPANION_ROOT_HASH,
        COMPANION_SIGNATURE,
        _COMPANION_MAX,
} CompanionKind;

/* The suffix takes the place of ".raw", and follows any other name or path. Returns false if it does not
 * fit. */
static inline bool companion_name_with(const char *image, const char *suffix, char *ret, size_t size) {
        const char *dot = strrchr(image, '.');
        size_t length = dot && strcmp(dot, ".raw") == 0 ? (size_t) (dot - image) : strlen(image);

        return (size_t) snprintf(ret, size, "%.*s%s", (int) length, image, suffix) < size;
}

static inline bool companion_name(const char *image, CompanionKind kind, char *ret, size_t size) {
        static const char *const suffixes[_COMPANION_MAX] = { ".verity", ".roothash", ".roothash.p7s" };

        return companion_name_with(image, suffixes[kind], ret, size);
}
