/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The "glob" lines of a pack file, which take entries from a directory of the host. */

#include "compat/ng/draft.h"

/* A zeroed one takes everything as it is, but for the times. */
typedef struct PackGlob {
        bool has_mode, has_uid, has_gid;
        uint32_t mode, uid, gid;

        unsigned types; /* 1 << IFTODT(mode) for each that is taken, or 0 for all */
        bool one_file_system, keep_times, shallow;
        const char *pattern; /* or NULL */
        bool pattern_is_path;
} PackGlob;

/* Takes the options off the start of the text, which the pattern then points into. */
int pack_glob_parse_options(PackGlob *glob, char **text, Error *error);

int pack_glob_add(const PackGlob *glob, Draft *draft, Node *directory, const char *host_path, Error *error);
