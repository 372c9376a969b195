/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The two text files beside numbered versions: the record of what a recipe has made, and SHA256SUMS.
 * sqfsd.recipe(5) has their formats. */

#include "base/array.h"
#include "recipe/paths.h"

#define SHA256_DIGITS 64
#define VERSION_DIGITS_MAX 18

typedef struct Version {
        uint64_t number;
        char sums[IMAGE_FILES][SHA256_DIGITS + 1]; /* empty for a companion that it lacks */
} Version;

typedef struct VersionRecord {
        const char *pattern;     /* the output's path, with VERSION_MARK in its last name; borrowed */
        ARRAY(Version) versions; /* oldest first */
} VersionRecord;

/* ".PATTERN.sqfsd-SUFFIX" in the output's directory, as a path. */
char *record_hidden_path(const VersionRecord *record, const char *suffix);

/* The path of one of a version's files. */
bool record_file_path(const VersionRecord *record, uint64_t number, unsigned file, char ret[PATH_MAX]);

/* A record that does not exist is empty. */
int record_read(VersionRecord *record, Error *error);
int record_write(const VersionRecord *record, Error *error);

/* Makes SHA256SUMS list what exists of `kept`, and no other version. Lines for other files stay. */
int record_write_sums(const VersionRecord *record, const VersionRecord *kept, Error *error);
