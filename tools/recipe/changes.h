/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Tells, through inotify, when something has changed that a recipe's image depends on. */

#include "base/arena.h"
#include "base/hashmap.h"
#include "recipe/recipe.h"

typedef struct Changes {
        int fd;     /* readable when there is something for changes_read() */
        bool stale; /* a change may have brought a place that is not watched; open again */

        Hashmap watches; /* from a watch descriptor to each reason for it */
        Arena arena;
        GlobSet *excludes;
        OptionStrings own_paths; /* what a build writes itself, with all below */
        char *root;              /* the source if it is a directory, or the blobs of a container image */
        size_t n_directories;
} Changes;

#define CHANGES_NONE ((Changes){ .fd = -EBADF })

/* The recipe may have failed to load. What is missing or unreadable is watched for its return, and left for
 * the build to report. */
int changes_open(Changes *changes, const Recipe *recipe, const Options *options, Error *error);
void changes_done(Changes *changes);

/* Takes some events, without waiting. Returns whether one of them is a change. */
int changes_read(Changes *changes, Error *error);
