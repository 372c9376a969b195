/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes the lines of sqfsd.manifest(5). Applied to the unpacked files, they restore all that unpacking
 * without privilege loses. The caller checks the stream for errors. Paths are raw bytes, like "/etc". */

#include <stdio.h>

#include "tree/tree.h"

/* Uses the inode's mode, owner, time, device numbers and target, but not its xattrs. */
void manifest_write_entry(FILE *stream, const char *path, const Inode *inode);

/* Makes a file, which a line from manifest_write_entry() can then describe. */
void manifest_write_empty_file(FILE *stream, const char *path);

/* A further name for the entry that was written as `first_path`. */
void manifest_write_link(FILE *stream, const char *path, const char *first_path);

void manifest_write_xattr(FILE *stream, const char *path, const Xattr *xattr);
