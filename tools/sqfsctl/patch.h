/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A unified diff in git's form, which patch(1) reads too. Unlike the plain form, it can describe empty
 * files, symbolic links and the execute bit. */

#include "sqfsctl/diff-input.h"

typedef enum PatchResult {
        PATCH_DONE,     /* which may have taken no line at all */
        PATCH_LEFT_OUT, /* the content is binary or too large, and a line says so */
} PatchResult;

/* Writes what turns one current entry into the other. A side that lacks the entry is NULL. `edited` is
 * whether their content or target differs. Returns a PatchResult or an error. */
int patch_write(FILE *out, bool for_terminal, DiffInput *old, DiffInput *new, bool edited, Error *error);
