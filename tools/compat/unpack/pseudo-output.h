/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/unpack/state.h"

/* The path may be "-". */
int unsquashfs_write_pseudo_file(Unsquashfs *state, const char *path, Error *error);
