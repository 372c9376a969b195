/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* sqfsd.conf(5). */

#include "base/error.h"

#define WORKERS_MAX 1024

/* What jobs take, and what they may take. */
typedef struct Usage {
        uint64_t jobs; /* queued or running */
        uint64_t running;
        uint64_t descriptors; /* that clients have passed in */
        uint64_t memory;
} Usage;

typedef struct Settings {
        uint64_t workers;
        Usage limit, user_limit;
        uint64_t idle_exit_sec;
} Settings;

void settings_init(Settings *settings);

/* A file that is missing is an error only if it is `required`. */
int settings_load(Settings *settings, const char *path, bool required, Error *error);

/* Lowers the limits until jobs cannot use up this many open files. */
void settings_fit_open_files(Settings *settings, uint64_t open_files);
