/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/frontend.h"

/* Hands the definitions of -p and -pf to the job as manifests. The daemon runs no commands, so those of the
 * types f and F run here, as the caller, and the job gets their output. */
int pseudo_add_files(Command *command, Error *error);
