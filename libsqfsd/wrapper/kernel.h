/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Expands a kernel as a boot loader would. Private to this folder. */

#include "base/array.h"
#include "base/error.h"

/* `packed` is a gzip or an LZMA stream, or a small loader followed by an LZMA stream. Appends what can be
 * decoded, and stops once `output` holds `size_max` bytes. Anything else adds nothing, and is no error. */
int kernel_expand(const uint8_t *packed, size_t size, size_t size_max, Buffer *output, Error *error);
