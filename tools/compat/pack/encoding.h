/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/frontend.h"

/* The flags for the codec and for the layout of the data. */
int encoding_choose(Command *command, Error *error);

/* A size as the original takes it, which may end in "bytes" after its unit. Leaves `ret` alone if the flag
 * was not given. */
int encoding_read_size(const Command *command, const char *flag, int64_t *ret, Error *error);
