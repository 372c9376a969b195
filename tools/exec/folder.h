/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One of the server's private folders. It is locked while in use, so that a later run can tell one that a
 * killed server left behind, and remove it. */

#include "base/error.h"
#include "preload/protocol.h"

typedef struct ExecFolder {
        int fd;
        char path[EXEC_FOLDER_MAX]; /* empty if there is none */
} ExecFolder;

typedef enum ExecFolderUse {
        FOLDER_FOR_PROGRAMS, /* which may be large, and must be allowed to run */
        FOLDER_FOR_EMPTY,    /* stand-ins. On a disk, making and removing them is half the time of a walk. */
} ExecFolderUse;

int exec_folder_create(ExecFolderUse use, ExecFolder *ret, Error *error);
void exec_folder_remove(ExecFolder *folder);

/* With all that is in it. */
void exec_folder_remove_entry(int dirfd, const char *name);
