/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The entries that unsquashfs's operands and -ef files choose. As with the original, a pattern that matches
 * nothing is no error. */

#include "base/glob.h"
#include "compat/frontend.h"
#include "image/walk.h"

typedef struct Selection {
        GlobSet *patterns; /* NULL for all */
        int64_t max_depth;
} Selection;

void selection_done(Selection *selection);

int selection_read(Selection *selection, const Command *command, Error *error);

typedef enum SelectionMatch {
        ENTRY_ABOVE_MATCH, /* a directory that could hold a match */
        ENTRY_MATCHES,
        ENTRY_BELOW_MATCH,
} SelectionMatch;

/* Returns SELECTION_SKIP to leave out what is below the entry. It sees a directory's `leaving` step too. */
#define SELECTION_SKIP 1
typedef int (*SelectionVisitor)(const WalkEntry *entry, SelectionMatch match, void *userdata, Error *error);

int selection_walk(
        const Selection *selection, Image *image, SelectionVisitor visit, void *userdata, Error *error);
