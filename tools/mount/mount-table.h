/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds a mount without touching it, since its server may be dead or another user's, and unmounts it. */

#include <sys/types.h>

#include "base/error.h"

typedef struct MountEntry {
        char *point, *image;
        dev_t device;
        uid_t owner;
        bool is_ours, is_writable;
} MountEntry;

void mount_entry_done(MountEntry *entry);

/* The topmost mount on a directory. Fails with -EINVAL if there is none. */
int mount_table_find(const char *directory, MountEntry *ret, Error *error);

/* Whether it is still the topmost mount on its directory. */
bool mount_entry_is_in_place(const MountEntry *entry);

/* Unless it is lazy, this fails with -EBUSY while anything uses the mount. */
int mount_entry_unmount(const MountEntry *entry, bool lazy, Error *error);
