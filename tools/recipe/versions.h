/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The numbered versions of Keep=. A job writes under a hidden name, and the result becomes a version only if
 * it differs from the newest. */

#include "common/command.h"
#include "recipe/recipe.h"
#include "recipe/version-record.h"

typedef struct Versions {
        VersionRecord record;
        size_t keep;
        int dirfd;
        char *staged;  /* where the job writes */
        uint64_t next; /* the number that a new version would get */
} Versions;

#define VERSIONS_NONE ((Versions){ .dirfd = -EBADF })

/* Waits until no other build has the output's directory, and keeps it until versions_done(). */
int versions_open(Versions *versions, const Recipe *recipe, Error *error);
void versions_done(Versions *versions);

/* Adds the images that exist, oldest first. */
int versions_list(const Versions *versions, OptionStrings *images, Error *error);

/* The number of the last version made, or 0 if there is none or its image is gone. */
uint64_t versions_newest(const Versions *versions);

void versions_discard_staged(const Versions *versions);

/* Returns 1 if the staged files became a new version, and 0 if the newest has the same bytes. */
int versions_publish(Versions *versions, Error *error);

/* Deletes the versions that are too old, and brings SHA256SUMS up to date. Adds the deleted files' paths. */
int versions_prune(Versions *versions, Command *command, OptionStrings *deleted, Error *error);

/* Adds what that would delete, after a new version or without one. */
int versions_plan_prune(const Versions *versions, bool changed, OptionStrings *deleted, Error *error);
