/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Changes to permissions, written as for chmod(1): clauses with commas between them, each an octal mode or
 * something like "go-w", "u=rwX+s" or "g=u". As in mksquashfs, a clause that names nobody ignores the umask,
 * and leaves setuid, setgid and the sticky bit alone. */

#include "base/error.h"

/* Gives -EINVAL, with a message that quotes the text. */
int mode_change_check(const char *change, Error *error);

/* The change has been checked, or is NULL for none. `mode` has its S_IF* type, which stays. */
uint32_t mode_change_apply(const char *change, uint32_t mode);
