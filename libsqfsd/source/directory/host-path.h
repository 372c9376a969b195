/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Where a scan found an entry on the host, so that it can be opened again for reading. The tree cannot tell,
 * since edits move and rename its nodes.
 *
 * A path is a chain of names, and is never handed to the kernel whole. Each name is opened relative to its
 * directory, without following symlinks. So a path may be longer than PATH_MAX, and a symlink that replaces
 * a directory during the job cannot lead out of the source. */

#include "tree/host-file.h"

typedef struct HostPath {
        const struct HostPath *parent; /* NULL for the top */
        const char *name;              /* for the top, what the user called it */
        union {
                FileVersion version; /* of a file */
                struct {
                        union {
                                int top_fd;
                                uint32_t identity; /* of any other directory: from directory_identity() */
                        };
                        uint16_t depth;
                        bool traverse_only; /* on the way to a listed entry, so it need not be readable */
                };
        };
} HostPath;

/* "top/directory/name", for messages. `name` may be NULL. The caller frees the result, which is NULL when
 * memory runs out. */
char *host_path_format(const HostPath *directory, const char *name);

/* host_file_error() with an entry's path. */
int host_path_error(const HostPath *directory, const char *name, int code, Error *error);

/* A hash of the device and the inode number. */
uint32_t directory_identity(const struct stat *status);

/* One thread's open directory. It gets to the next through their common ancestor, so a walk of any depth
 * takes one descriptor and linear time. A zeroed cursor has none open. */
typedef struct HostCursor {
        const HostPath *directory;
        int fd;
} HostCursor;

/* Returns a descriptor that the cursor owns, valid until it moves again. */
int host_cursor_move(HostCursor *cursor, const HostPath *directory, Error *error);
void host_cursor_done(HostCursor *cursor);

/* Opens a file or directory for reading. */
int open_entry(int directory_fd, const char *name);

/* In content.c. For files whose content's cookie is their HostPath. */
ContentProvider host_path_provider(void);
