/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Tells apart the builds of the code that is running. A version number cannot: a distribution may patch a
 * library and leave its version, and libdeflate does not even report one. */

#include "base/macro.h"

/* Hashes this program, and each loaded library that defines one of the `functions`, which end with NULL.
 * That takes in a preloaded library as well as the one behind it. Returns 0 or -ENOMEM. */
int code_hash(const char *const *functions, uint64_t *ret);
