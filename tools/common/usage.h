/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds what the command line alone shows to be wrong with a job, before anything is read or started. */

#include "common/command.h"

/* `compressor` is the one that applies without -c, or NULL if an image or a recipe has yet to say. */
int usage_check_job(Command *command, JobKind kind, const char *compressor, Error *error);
