/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "image/image.h"

/* Opens the image at `offset`, or wherever it is in the file if that is negative. Errors start with `name`.
 */
int image_open_within(int fd, const char *name, int64_t offset, Image **ret, Error *error);
