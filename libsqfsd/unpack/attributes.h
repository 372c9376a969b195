/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Gives an entry in the destination its owner, extended attributes, mode and time. What the host refuses is
 * a warning. */

#include "unpack/destination.h"

#define MODE_UNKNOWN ((mode_t) -1)

typedef struct CreatedEntry {
        PlanEntry *entry;
        int fd;      /* of a file or a directory; of its parent for the types that are not opened */
        mode_t mode; /* the permissions that it has now, or MODE_UNKNOWN */
} CreatedEntry;

/* The mode to create a file with: its final one wherever that is safe. */
mode_t attributes_initial_mode(const PlanEntry *entry);

/* The mode that a file has after being created with that, or MODE_UNKNOWN. Updates the writer's defaults. */
mode_t attributes_learn_mode(EntryWriter *writer, const PlanEntry *entry, int fd);

int attributes_restore(EntryWriter *writer, const CreatedEntry *created, Error *error);
