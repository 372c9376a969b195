/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Makes single entries in the destination. An existing file is never opened. Where an old entry is known to
 * have the name, the new one is made under a temporary name and replaces it only when complete, so a failure
 * does not lose the old one. Any other EEXIST is a clash of names. What cannot be made gets a warning, and
 * is marked `skipped`. */

#include "unpack/attributes.h"

/* For a directory that was there before: sets `name_taken` on its children. Returns 1 if it is not empty. */
int create_mark_taken_names(EntryWriter *writer, PlanEntry *directory, Error *error);

/* Without its attributes, which come after its children. */
int create_directory(EntryWriter *writer, PlanEntry *entry, Error *error);

/* An empty file, open for writing, unless the entry was skipped. One of the next two must follow. */
int create_file(EntryWriter *writer, PlanEntry *entry, CreatedEntry *ret, Error *error);

/* Gives a complete entry its own name, if it has a temporary one. On failure the entry is discarded. */
int create_commit(EntryWriter *writer, PlanEntry *entry, Error *error);

/* Removes an entry that was made but not committed. */
void create_discard(EntryWriter *writer, const PlanEntry *entry);

/* A symbolic link, a device, a FIFO or a socket, with its attributes. */
int create_special(EntryWriter *writer, PlanEntry *entry, Error *error);

/* Links to `original`, or to an earlier copy if that is on another mount. Returns 1 if the entry has to
 * become a copy instead, as it does if `original` is NULL. */
int create_hard_link(EntryWriter *writer, PlanEntry *entry, const PlanEntry *original, Error *error);
