/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What mksquashfs and sqfstar have in common. */

#include "compat/sources.h"

extern const Rule packing_rules[];

/* Applies the flags of `packing_rules` that need more than the table, and runs the job. */
int packing_run(
        Command *command, const Sources *sources, const char *input, const char *output, Error *error);
