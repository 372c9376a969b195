/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What decides which files a process can read, and which owners, devices and xattrs it can restore. A
 * directory descriptor carries none of it, so a client compares the daemon's with its own. */

#include "base/array.h"

typedef ARRAY(uint32_t) IdList;

typedef struct Identity {
        uint32_t uid, gid;
        IdList groups;
        uint64_t capabilities;   /* the effective ones that bear on files */
        uint64_t user_namespace; /* its inode number; 0 if unknown */
        uint64_t root_device, root_inode;
} Identity;

int identity_get(Identity *ret);
void identity_done(Identity *identity);

/* Whether a preloaded library, such as fakeroot or pseudo, shows this process files as they are not. */
bool identity_is_faked(void);

/* Why a job might come out differently in the daemon, or NULL if it would not. */
const char *identity_difference(const Identity *client, const Identity *daemon);
