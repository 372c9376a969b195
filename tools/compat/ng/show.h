/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What rdsquashfs prints, in the original's words and columns. */

#include "compat/ng/subtree.h"

int show_listing(const Subtree *subtree, Error *error);
int show_xattrs(const Subtree *subtree, Error *error);
int show_inode(const Subtree *subtree, Error *error);

/* As a pack file for gensquashfs. The files' content is said to be under `folder`, unless that is NULL. */
int show_pack_file(const Subtree *subtree, const char *folder, Error *error);
