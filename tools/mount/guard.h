/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A process that lets a killed server end. guard.c says why it could not otherwise. */

#include <stdatomic.h>
#include <sys/types.h>

#include "base/macro.h"

typedef struct MountGuard {
        pid_t pid;
        int lifeline_fd;                /* a pipe, which closes with the server's last thread */
        _Atomic uint64_t *last_request; /* shared; the server stores the id of each request that it takes */
} MountGuard;

#define MOUNT_GUARD_NONE ((MountGuard){ .lifeline_fd = -EBADF })

/* From the main thread, before there is another. The guard is released by the caller even on failure. */
int mount_guard_start(MountGuard *guard, int fuse_fd);
void mount_guard_done(MountGuard *guard);
