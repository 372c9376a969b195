/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reads the option "entry-list", with which a client chooses entries by rules of its own. Its records come
 * in the order of a walk, so each entry is compared with one record only. A record is an entry's depth, a
 * slash, its name and a NUL: whole paths would grow with the square of the depth. */

#include "image/walk.h"

typedef struct EntryList {
        int fd; /* borrowed */
        uint64_t offset;
        char next[sizeof("4294967295/") + LIMIT_NAME]; /* empty after the last record */
} EntryList;

int entry_list_open(EntryList *list, int fd, Error *error);

/* Returns whether the next record is this entry's, and if so moves on. */
int entry_list_take(EntryList *list, const WalkEntry *entry, Error *error);

/* After the walk: fails if a record is left. */
int entry_list_require_end(const EntryList *list, Error *error);
