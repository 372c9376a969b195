/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* mksquashfs adds to an image that exists, unless it is told not to. */

#include "compat/frontend.h"

extern const FrontendFlag append_flags[];

/* Sets the job's options, if it is to append. */
int append_prepare(Command *command, const char *output, Error *error);

/* What the original prints first when it appends. */
int append_print_start(const Command *command, const char *output, Error *error);

/* Tells which entries the session's job gave other names, if it had a job. */
void append_print_renamed(const Session *session);
