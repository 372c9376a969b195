/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Makes single entries in the destination. An existing name is never opened. If the plan says that it is
 * taken, the entry is made as a draft beside it and replaces the old one only when complete; otherwise it is
 * a clash. What cannot be made gets a warning, and `skipped`. */

#include "unpack/attributes.h"

/* Marks those of a merged directory's children whose names are taken. Returns 1 if it holds anything. */
int create_mark_taken_names(EntryWriter *writer, PlanEntry *directory, Error *error);

/* Without its attributes, which come after its children. */
int create_directory(EntryWriter *writer, PlanEntry *entry, Error *error);

/* An empty file, open for writing, unless the entry was skipped. One of the next two must follow. */
int create_file(EntryWriter *writer, PlanEntry *entry, CreatedEntry *ret, Error *error);

/* Gives a complete entry its name, if it is a draft. On failure the draft is discarded. */
int create_commit(EntryWriter *writer, PlanEntry *entry, Error *error);

/* Removes an entry that was made but not committed. */
void create_discard(EntryWriter *writer, const PlanEntry *entry);

/* A symbolic link, a device, a FIFO or a socket, with its attributes. */
int create_special(EntryWriter *writer, PlanEntry *entry, Error *error);

/* Links to `original`, or to an earlier copy if that is on another mount. Returns 1 if the entry has to
 * become a copy instead, as it does if `original` is NULL. */
int create_hard_link(EntryWriter *writer, PlanEntry *entry, const PlanEntry *original, Error *error);
