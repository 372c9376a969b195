/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The pack file of gensquashfs. A line is KEYWORD PATH MODE UID GID, and then what its keyword needs. */

#include "compat/ng/draft.h"

/* Paths on the host start at `folder` or, if that is NULL, beside the file. */
int pack_file_read(Draft *draft, const char *name, const char *folder, Error *error);
