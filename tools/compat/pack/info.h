/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* -info, -info-file and -log tell what was stored, and where. The job does not, so they read its image. */

#include "compat/frontend.h"

/* Makes the files before the job, so that a mistake in their paths leaves the old image alone. */
int info_prepare(const Command *command, const char *output, Error *error);

int info_print(const Command *command, const char *input, const char *output, int64_t offset, Error *error);
