/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/unpack/input.h"

/* sqfscat, and unsquashfs -cat: prints the files that the operands after the image name, in their order.
 * Returns the exit status, or a negative errno value. */
int cat_files(const InputImage *input, Error *error);
