/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finds a part of the product: at the first of `places` that exists, each relative to the folder of the
 * running program, or else at `configured`. The list ends with NULL. Returns NULL when memory runs out. */
char *installed_path(const char *const *places, const char *configured);
