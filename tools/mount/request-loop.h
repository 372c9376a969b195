/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "mount/fuse-library.h"

/* Serves a session until it is unmounted, or `stop_fd` is readable. The id of each request goes to
 * `last_request`, unless that is NULL. */
int request_loop_run(const Fuse *fuse,
                     struct fuse_session *session,
                     int stop_fd,
                     _Atomic uint64_t *last_request);
