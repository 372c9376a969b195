/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Visits a directory of the host in the order of an image's walk, and describes each entry as an image
 * would hold it: without the xattrs that cannot be stored, and with its time in the format's range.
 *
 * It follows no link and holds one descriptor, whatever the depth. Each step changes the working
 * directory, as Linux before 6.13 reads the xattrs of a link or a device only by path. */

#include "common/inspect.h"

typedef struct DirectoryWalkEntry {
        WalkEntry entry; /* the inode's number is 0, and its reference a hash */
        struct stat status;
        int directory_fd; /* in which `entry.name` is */
} DirectoryWalkEntry;

typedef struct DirectoryWalk {
        const char *name; /* of the top, for messages */
        int fd;           /* owned; the directory of the last frame, or the top */
        DirectoryWalkEntry current;
        Buffer path;
        ARRAY(struct HostFrame) frames;
} DirectoryWalk;

void directory_walk_done(DirectoryWalk *walk);

/* Returns 1 with `walk->current`, or 0 after the last. The top comes first. */
int directory_walk_next(DirectoryWalk *walk, Error *error);

/* Makes the children of the current entry, a directory, come next. Returns 0 or a negative errno value,
 * after which the walk can go on without them. */
int directory_walk_enter(DirectoryWalk *walk);

/* Undoes that, if it was done. */
void directory_walk_skip(DirectoryWalk *walk);

/* Fills in zeroed details of the current entry. Returns 0 or a negative errno value. */
int directory_walk_details(const DirectoryWalk *walk, bool with_xattrs, InodeDetails *details);
