/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the servers of the reading and the writable mount have in common. */

#include <signal.h>

#include "common/command.h"
#include "mount/fuse-library.h"
#include "mount/mount-options.h"
#include "mount/mount-table.h"

/* How sqfsctl mount runs either of them. */
typedef struct MountServer {
        /* Opens the image and mounts it. A failure leaves nothing behind. */
        int (*start)(Command *command, const MountOptions *options, const char *point, Error *error);

        /* One of these follows, in the process that is to serve, and releases everything. */
        int (*serve)(Command *command, Error *error);
        void (*abandon)(void);
} MountServer;

extern const MountServer reading_server, writable_server;

/* Blocks the ending signals first, so that none leaves a mount behind that nobody serves. */
int server_mount(const Fuse *fuse,
                 const struct fuse_lowlevel_ops *operations,
                 const char *options,
                 const char *point,
                 struct fuse_session **ret,
                 Error *error);

/* Leaves alone whatever has taken the place of `mount`, which is zeroed if it is not known. */
void server_unmount(const Fuse *fuse, struct fuse_session *session, const MountEntry *mount);

/* SIGHUP, SIGINT, SIGQUIT and SIGTERM, but for any that the caller ignores, as under nohup. */
sigset_t server_ending_signals(void);
