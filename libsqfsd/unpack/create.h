/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Makes single entries in the destination. An existing name is never opened: it is unlinked if the plan
 * says that it was taken, and is otherwise a clash. What cannot be made gets a warning, and `skipped`. */

#include "unpack/attributes.h"

/* Marks those of a merged directory's children whose names are taken. Returns 1 if it holds anything. */
int create_survey(Place *place, PlanEntry *directory, Error *error);

/* Without its attributes, which come after its children. */
int create_directory(Place *place, PlanEntry *entry, Error *error);

/* An empty file, open for writing, unless the entry was skipped. */
int create_file(Place *place, PlanEntry *entry, Target *ret, Error *error);

/* A symbolic link, a device, a FIFO or a socket, with its attributes. */
int create_special(Place *place, PlanEntry *entry, Error *error);

/* Returns 1 if the entry has to become a copy of its original instead. */
int create_hard_link(Place *place, PlanEntry *entry, Error *error);
