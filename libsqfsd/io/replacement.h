/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A regular file in the making, which takes its name, or the place of the file that has it, in one step.
 * Private to this folder. */

#include <stdio.h>

#include "io/output.h"

typedef struct ProcPath {
        char text[sizeof("/proc/self/fd/") + 11];
} ProcPath;

static inline ProcPath proc_path(int fd) {
        ProcPath path;

        (void) snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
        return path;
}

typedef struct Replacement {
        const OutputSettings *settings;
        int dirfd;        /* borrowed */
        const char *name; /* borrowed */
        bool has_previous;
        struct stat previous;

        int fd;
        bool has_temporary_name;
} Replacement;

/* The caller has filled in the first five members. */
int replacement_create(Replacement *replacement, Error *error);

/* Returns as output_publish() does. */
int replacement_publish(Replacement *replacement, uint64_t size, Report *report, Error *error);

void replacement_done(Replacement *replacement);
