/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What mksquashfs and sqfstar have in common. */

#include "compat/pack/sources.h"

extern const FrontendFlag packing_flags[];

/* For -mem-default: the megabytes that the original would take. Returns the exit status. */
int packing_print_default_memory(void);

/* Applies the flags of `packing_flags` that need more than the table, and runs the job. */
int packing_run(
        Command *command, const HostSources *sources, const char *input, const char *output, Error *error);
