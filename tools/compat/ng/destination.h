/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Where rdsquashfs and sqfsdiff put files. */

#include "base/error.h"

/* Makes the directory and those above it, where they are missing. Returns a descriptor for it. */
int open_destination(const char *path, Error *error);
