/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "source/source.h"

/* An inode for a regular file or a pipe that is already open. A pipe is read to its end now, and gives mode
 * 0644 and time 0. The descriptor and the name are borrowed for the source's life. */
int source_add_file(
        Source *source, int fd, const char *name, const struct stat *status, Inode **ret, Error *error);
