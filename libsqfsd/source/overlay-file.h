/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "tree/tree.h"

/* An inode with the content, permissions and time of a regular file that is already open. The descriptor
 * and the name are borrowed for the tree's life. */
int open_file_inode(Tree *tree, int fd, const char *name, Inode **ret, Error *error);

/* Fails if the open file was written to since `before`. */
int open_file_check_unchanged(int fd, const char *name, const struct stat *before, Error *error);
