/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds the directory entry that writing to a path would create or replace. An output is published by a
 * rename, which would replace a symbolic link and not its target, so the links are followed first. */

#include <limits.h>

#include "base/macro.h"

typedef struct HostEntry {
        int dirfd;
        char name[NAME_MAX + 1]; /* not a symbolic link; there need be no such file */
} HostEntry;

#define HOST_ENTRY_NONE ((HostEntry){ .dirfd = -EBADF })

/* For a path of this process's own. */
int host_entry_from_path(const char *path, HostEntry *ret);

/* For one name in a directory that another process has passed. That process may have other mounts, so an
 * absolute link starts at the top of the tree in which `dirfd` lies, and not at this process's root. */
int host_entry_from_foreign(int dirfd, const char *name, HostEntry *ret);

void host_entry_done(HostEntry *entry);
