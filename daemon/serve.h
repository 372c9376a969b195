/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Sets the process up as a daemon, and serves until that stops. */

#include "manager.h"

typedef struct Arguments {
        Scope scope;
        const char *config;
        int64_t workers; /* negative if not given */
} Arguments;

/* Logs a failure, and returns the exit status. */
int daemon_run(const Arguments *arguments);
