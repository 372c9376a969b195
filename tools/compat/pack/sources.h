/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The sources of mksquashfs. One directory is the job's input. In every other case the input is "/", and a
 * list (source/directory/file-list.h) says which of the host's entries goes where. */

#include <sys/stat.h>

#include "base/hashmap.h"
#include "compat/frontend.h"

/* What is below `path` on the host is below `name` in the image. */
typedef struct HostSource {
        const char *path; /* absolute, with no symbolic link before the last name */
        const char *name; /* in the image's root; "" if it is the root */
} HostSource;

/* Zeroed at first. */
typedef struct HostSources {
        ARRAY(HostSource) list;
        Arena strings;
        Hashmap excluded; /* inodes */
        bool from_tar;
        bool only_pseudo; /* there is no source but the pseudo files */
        bool has_root;    /* they describe the image's root, or a directory of the host does */
} HostSources;

void sources_done(HostSources *sources);

/* How many of the first operands are sources on the host. */
size_t sources_count_operands(const HostSources *sources, const Command *command);

/* Call it after the excludes are known. Returns the job's input. */
int sources_choose(HostSources *sources, Command *command, const char **ret_input, Error *error);

/* Leaves a file of the host out under all its names. Returns 1, or 0 with errno set if there is none. */
int sources_exclude_file(HostSources *sources, Command *command, const char *path, Error *error);

/* In a list of excludes or priorities, such a path is the host's. Any other is tried below each source. */
bool is_host_path(const char *text);

/* Like realpath(), but a symbolic link at the end stands for itself. */
int resolve_host_path(const char *path, char ret[PATH_MAX], struct stat *ret_status);

/* For what the original passes over with a warning, unless it is given -exit-on-error. */
int warn_of_missing_file(const Command *command, const char *path, Error *error);
