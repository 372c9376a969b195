/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/frontend.h"

extern const FrontendFlag pseudo_flags[];

/* Hands the definitions of -p, -pf and -pd to the job. The daemon runs no commands, so those of the types f
 * and F run here, as the caller, and the job gets their output.
 *
 * A definition of "/" counts only without a source, and is needed then, unless there is -pd. */
int pseudo_add_files(Command *command, bool has_source, Error *error);
