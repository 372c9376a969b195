/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* gensquashfs --sort-file. A line is PRIORITY [FLAG,...] PATH. Low priorities are stored first, and the
 * first line that matches a file counts. */

#include "compat/ng/draft.h"

/* Gives the job a sort file of its own kind, with a line for each file that is matched. */
int sort_file_pass(Draft *draft, Command *command, const char *name, Error *error);
