/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Says how two entries differ. `changes` has a bit for each field, and a side that lacks the entry is NULL.
 */

#include "sqfsctl/diff-input.h"

typedef enum DiffField {
        FIELD_TYPE,
        FIELD_MODE,
        FIELD_OWNER,
        FIELD_SIZE,
        FIELD_CONTENT,
        FIELD_TARGET,
        FIELD_DEVICE,
        FIELD_XATTRS,
        FIELD_HARD_LINK,
        FIELD_MTIME,
        N_FIELDS,
} DiffField;

bool difference_in_xattrs(const DiffInput *old, const DiffInput *new);

void difference_print(FILE *out, const char *path, const DiffInput *old, const DiffInput *new, int changes);

/* Leaves its object open. */
int difference_write_json(
        Json *json, const char *path, const DiffInput *old, const DiffInput *new, int changes, Error *error);
