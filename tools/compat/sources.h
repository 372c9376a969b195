/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* mksquashfs names excludes and priorities by their paths on the host, and a job by those in the image. */

#include <sys/stat.h>

#include "compat/frontend.h"

typedef struct HostSource {
        const char *path; /* absolute, with no symbolic link before the last name */
        const char *name; /* in the image's root; "" if it is the root */
} HostSource;

/* Empty if the source is a tar. */
typedef struct Sources {
        ARRAY(HostSource) list;
        Arena strings;
        struct stat root; /* what the image's root is like, unless a tar says */
} Sources;

void sources_init(Sources *sources);
void sources_done(Sources *sources);

/* Takes all operands but the last. Returns the job's input, and sets "members" if the root is made up. */
int sources_choose(Sources *sources, Command *command, const char **ret_input, Error *error);

int sources_exclude(
        const Sources *sources, Command *command, const char *text, bool wildcards, Error *error);

/* These translate every -ef and every -sort. */
int sources_read_excludes(const Sources *sources, Command *command, bool wildcards, Error *error);
int sources_read_priorities(const Sources *sources, Command *command, Error *error);
