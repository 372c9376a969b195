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
                        int top_fd;
                        uint16_t depth;   /* of a directory */
                        bool only_passed; /* on the way to a member, so it need not be readable */
                };
        };
} Origin;

/* "top/directory/name", for messages. `name` may be NULL. The caller frees the result, which is NULL when
 * memory runs out. */
char *origin_path(const Origin *directory, const char *name);

/* host_file_error() with an entry's path. */
int origin_error(const Origin *directory, const char *name, int code, Error *error);

#define CURSOR_FDS 4

/* One thread's open directory and the nearest few above it. A zeroed cursor is nowhere. */
typedef struct Cursor {
        const Origin *directory;
        unsigned n_open;
        int fds[CURSOR_FDS]; /* by depth, around and around */
} Cursor;

/* Returns a descriptor that the cursor owns, valid until it moves again. */
int cursor_move(Cursor *cursor, const Origin *directory, Error *error);
void cursor_done(Cursor *cursor);

/* For files whose content's cookie is their Origin. */
ContentProvider origin_provider(void);
