/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Where an entry was found on the host, and the way back to it. This is apart from the tree, whose entries
 * move and vanish. Paths are never handed to the kernel whole: each name is opened on its own, without
 * following symlinks, so neither a deep tree nor one that is being changed leads anywhere else. */

#include "tree/host-file.h"

typedef struct Origin {
        const struct Origin *parent; /* NULL for the top */
        const char *name;            /* for the top, what the user called it */
        union {
                Stamp stamp; /* of a file */
                struct {
                        union {
                                int top_fd;
                                uint32_t identity; /* of any other directory */
                        };
                        uint16_t depth;
                        bool only_passed; /* on the way to a member, so it need not be readable */
                };
        };
} Origin;

/* "top/directory/name", for messages. `name` may be NULL. The caller frees the result, which is NULL when
 * memory runs out. */
char *origin_path(const Origin *directory, const char *name);

/* host_file_error() with an entry's path. */
int origin_error(const Origin *directory, const char *name, int code, Error *error);

uint32_t directory_identity(const struct stat *status);

/* One thread's open directory. It moves by the shortest way, so a walk of any depth takes one descriptor and
 * linear time. A zeroed cursor is nowhere. */
typedef struct Cursor {
        const Origin *directory;
        int fd;
} Cursor;

/* Returns a descriptor that the cursor owns, valid until it moves again. */
int cursor_move(Cursor *cursor, const Origin *directory, Error *error);
void cursor_done(Cursor *cursor);

/* Opens a file or directory for reading. */
int open_entry(int directory_fd, const char *name);

/* For files whose content's cookie is their Origin. */
ContentProvider origin_provider(void);
