/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The parts of a file's Storage that have a value, from text. */

#include "base/arena.h"
#include "base/limits.h"
#include "tree/content.h"

/* Numbers the groups as their names first appear. A zeroed one is empty. */
typedef struct FragmentGroups {
        const char *names[LIMIT_FRAGMENT_GROUPS];
        unsigned n;
} FragmentGroups;

/* A new name is copied into the arena. */
int storage_set_group(
        Storage *storage, FragmentGroups *groups, Arena *arena, const char *name, Error *error);

/* Takes a size such as "4K". */
int storage_set_alignment(Storage *storage, const char *text, Error *error);
