/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Resolves a path inside a tree that is not the host's, as Linux would with that tree as its root: absolute
 * links start at the root, and ".." stops there, so no path leads outside.
 *
 * This file has the rules. The tree keeps a current entry, and moves it through the operations below. */

#include "base/error.h"

/* Links followed for one path, as in Linux. */
#define RESOLVE_SYMLINKS_MAX 40

typedef enum ResolveFlags {
        RESOLVE_FOLLOW = 1 << 0,      /* links before the last name */
        RESOLVE_FOLLOW_LAST = 1 << 1, /* and one that is the last name */
        RESOLVE_TRAILING_SLASH =
                1 << 2, /* "name/" must be a directory, or a link to one; else it is "name" */
} ResolveFlags;

/* Each that returns a negative errno value has set the error. */
typedef struct ResolveOperations {
        /* Fails unless the current entry is a directory. */
        int (*require_directory)(void *tree, Error *error);

        /* Likewise, and then moves to a child. The name is not NUL-terminated, and never "." or "..". */
        int (*go_down)(void *tree, const char *name, size_t length, Error *error);

        /* To the directory that holds the current entry; at the root, nowhere. */
        int (*go_up)(void *tree, Error *error);
        void (*go_to_root)(void *tree);

        /* Returns 0 if the current entry is no link, or 1 with a target that outlasts resolve_path(). */
        int (*read_link)(void *tree, const char **ret_target, Error *error);

        /* Words the -ELOOP for the current entry, which is one link too many. */
        int (*too_many_links)(void *tree, Error *error);
} ResolveOperations;

/* Starts at the root, whether or not the path has a leading slash, and ends with the current entry where the
 * path leads. Allocates nothing. */
int resolve_path(
        const ResolveOperations *operations, void *tree, const char *path, ResolveFlags flags, Error *error);
