/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The source operands of mksquashfs. Its excludes and sort files name files by their paths on the host, and
 * a job's by their paths in the image, so they are translated here. */

#include <sys/stat.h>

#include "compat/frontend.h"

typedef struct HostSource {
        const char *path; /* absolute, with no symbolic link before the last name */
        const char *name; /* in the image's root; "" if it is the root */
} HostSource;

/* Empty if the source is a tar. */
typedef struct HostSources {
        ARRAY(HostSource) list;
        Arena strings;
        struct stat root; /* what the image's root is like, unless a tar says */
} HostSources;

void sources_init(HostSources *sources);
void sources_done(HostSources *sources);

/* Takes all operands but the last. Returns the job's input, and sets "members" if the root is made up. */
int sources_choose(HostSources *sources, Command *command, const char **ret_input, Error *error);

int sources_exclude(
        const HostSources *sources, Command *command, const char *text, bool wildcards, Error *error);

/* These translate every -ef and every -sort. */
int sources_read_excludes(const HostSources *sources, Command *command, bool wildcards, Error *error);
int sources_read_priorities(const HostSources *sources, Command *command, Error *error);
