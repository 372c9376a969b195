/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Sources like "oci:DIR:TAG". */

#include <stddef.h>

/* The length of "oci:", "oci-archive:" or "docker-archive:" at the start of a name, or 0. */
size_t container_prefix_length(const char *name);

/* In what follows the prefix: the length of the path, after which come a colon and the tag, or nothing. Both
 * may hold colons, so the path is the longest that exists, or failing that the shortest. */
size_t container_path_length(const char *rest);
