/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The entries that unsquashfs's patterns choose. A directory is chosen as soon as it matches the start of a
 * pattern, whether or not anything in it matches the rest. An exclude wins over all that. */

#include "compat/frontend.h"
#include "compat/unpack/patterns.h"
#include "image/walk.h"

typedef struct Selection {
        Image *image;
        Patterns patterns;
        PatternNode extracts, excludes, unanchored_excludes;
        bool has_extracts, has_excludes;
        int64_t max_depth;
} Selection;

void selection_done(Selection *selection);

/* What the flags say of how patterns are written. */
int selection_syntax(const Command *command, PatternSyntax *ret, Error *error);

/* Fills in a zeroed selection. */
int selection_read(Selection *selection, const Command *command, Image *image, Error *error);

bool selection_is_everything(const Selection *selection);

/* Sees each chosen entry once, the root first. Returns SELECTION_SKIP to leave out what is below it. */
#define SELECTION_SKIP 1
typedef int (*SelectionVisitor)(const WalkEntry *entry, void *userdata, Error *error);

int selection_walk(const Selection *selection, SelectionVisitor visit, void *userdata, Error *error);
