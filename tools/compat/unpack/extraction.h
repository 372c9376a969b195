/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/unpack/state.h"

/* Returns the exit status, or a negative errno value. */
int unsquashfs_extract(Unsquashfs *state, Error *error);
