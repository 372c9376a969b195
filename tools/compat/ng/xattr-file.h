/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* gensquashfs --xattr-file, which takes what `getfattr --dump` prints. */

#include "compat/ng/draft.h"

/* Gives the job a manifest that sets the attributes. */
int xattr_file_pass(Draft *draft, Command *command, const char *name, Error *error);
