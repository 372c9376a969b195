/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Where an entry was found on the host, and the step back to it. This is apart from the tree, whose entries
 * move and vanish. Paths are never handed to the kernel whole: each name is opened on its own, without
 * following symlinks, so neither a deep tree nor one that is being changed leads anywhere else. */

#include "tree/host-file.h"

typedef struct HostPath {
        const struct HostPath *parent; /* NULL for the top */
        const char *name;              /* for the top, what the user called it */
        union {
                FileVersion version; /* of a file */
                struct {
                        union {
                                int top_fd;
                                uint32_t identity; /* of any other directory */
                        };
                        uint16_t depth;
                        bool traverse_only; /* on the step to a member, so it need not be readable */
                };
        };
} HostPath;

/* "top/directory/name", for messages. `name` may be NULL. The caller frees the result, which is NULL when
 * memory runs out. */
char *host_path_format(const HostPath *directory, const char *name);

/* host_file_error() with an entry's path. */
int host_path_error(const HostPath *directory, const char *name, int code, Error *error);

uint32_t directory_identity(const struct stat *status);

/* One thread's open directory. It moves by the shortest step, so a walk of any depth takes one descriptor
 * and linear time. A zeroed cursor is nowhere. */
typedef struct HostCursor {
        const HostPath *directory;
        int fd;
} HostCursor;

/* Returns a descriptor that the cursor owns, valid until it moves again. */
int host_cursor_move(HostCursor *cursor, const HostPath *directory, Error *error);
void host_cursor_done(HostCursor *cursor);

/* Opens a file or directory for reading. */
int open_entry(int directory_fd, const char *name);

/* For files whose content's cookie is their HostPath. */
ContentProvider host_path_provider(void);
