/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macro.h"

typedef struct ProcPath {
        char text[sizeof("/proc/self/fd/") + 11];
} ProcPath;

static inline ProcPath proc_path(int fd) {
        ProcPath path;

        (void) snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
        return path;
}

/* These go on until all bytes have moved. They return 0, -ENODATA if the file ends before, or another
 * negative errno value. */
int pread_all(int fd, void *bytes, size_t size, uint64_t offset);
int pwrite_all(int fd, const void *bytes, size_t size, uint64_t offset);
int write_all(int fd, const void *bytes, size_t size);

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
