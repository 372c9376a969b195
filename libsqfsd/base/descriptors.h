/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include "base/macro.h"

/* Where close_range() is missing or forbidden. The limit on open files can be a billion. */
#define DESCRIPTORS_CLOSED_SINGLY 65536

/* For a forked child. Not closefrom(), which aborts if it has neither close_range() nor /proc. */
static inline void close_descriptors_from(int first) {
        if (close_range(first, ~0U, 0) == 0)
                return;

        long limit = sysconf(_SC_OPEN_MAX);
        for (int fd = first; fd < MIN(limit, DESCRIPTORS_CLOSED_SINGLY); fd++)
                (void) close(fd);
}

/* For a program, never for the library. */
static inline void raise_descriptor_limit(void) {
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
                (void) setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
