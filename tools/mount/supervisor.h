/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Runs a writable mount's session to its end, and finds out why it ended. */

#include "mount/control.h"
#include "mount/fuse-library.h"

typedef struct Supervisor {
        const Fuse *fuse;
        struct fuse_session *session;
        MountEntry mount;
        int listener_fd;

        /* The outcome. */
        bool was_signaled;
        int client_fd; /* of the sqfsctl unmount that ended it, if one did */
        ControlRequest request;

        /* Private. */
        int signal_fd, stop_fd;
} Supervisor;

/* The ending signals must be blocked. */
int supervisor_run(Supervisor *supervisor, Error *error);

/* Unmounts, if the mount is still where it was made. */
void supervisor_end_session(Supervisor *supervisor);
