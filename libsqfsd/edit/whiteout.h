/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How a container's tar marks what it deletes. */

#include <string.h>

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_MARKER ".wh..wh..opq"
#define AUFS_PREFIX ".wh..wh."

/* The rest of the text, or NULL. */
static inline const char *after_prefix(const char *text, const char *prefix) {
        return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}
