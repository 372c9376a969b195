/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The server's private folder. It is locked while in use, so that a later run can tell one that a killed
 * server left behind, and remove it. */

#include "base/error.h"
#include "preload/protocol.h"

typedef struct ExecFolder {
        int fd;
        char path[EXEC_FOLDER_MAX]; /* empty if there is none */
} ExecFolder;

int exec_folder_create(ExecFolder *ret, Error *error);
void exec_folder_remove(ExecFolder *folder);

/* With all that is in it. */
void exec_folder_remove_entry(int dirfd, const char *name);
