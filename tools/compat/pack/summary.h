/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What mksquashfs and sqfstar print around their work, word for word, as programs parse it. */

#include "compat/frontend.h"

/* Checks the flags for output, and sets the session up for them. */
int pack_summary_prepare(Command *command, Session *session, Error *error);

void pack_summary_print_processors(const Command *command);
void pack_summary_print_start(const Command *command, const char *output);

/* The end of the progress output and the summary, of a job that is done. */
void pack_summary_print(const Command *command, const Session *session);
