/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/error.h"

/* Finds the one image in a file or block device. A file that starts with an image is not searched further.
 * With several, the error (-ENOTUNIQ) lists them and asks for --offset; with none, it says what the file
 * looks like instead. Errors start with `name`. */
int image_locate(int fd, const char *name, uint64_t *ret_offset, Error *error);
