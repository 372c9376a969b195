/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A draft is the tree that gensquashfs is to pack, as far as its front end must know it. Its files have a
 * path on the host in place of content, and its hard links the path of their target. The job gets it as a
 * list of the host's files and a manifest, and so the daemon need not know the syntax of gensquashfs. */

#include "compat/ng/writer.h"
#include "tree/path.h"

/* In place of an S_IF* type. The inode's `target` is a path in the image. */
#define DRAFT_HARD_LINK 0

typedef struct Draft {
        Tree *tree;
        WriterDefaults defaults;
        int64_t uid, gid; /* for every entry, unless negative */
} Draft;

void draft_done(Draft *draft);

/* Names an inode. The name must be free, or be that of a directory which was only implied so far and is now
 * described. */
int draft_add(Draft *draft, TreeLocation *place, Inode *inode, Error *error);

/* The path is absolute and has no symbolic links. A file without one is empty. */
int draft_set_host_path(Draft *draft, Inode *file, const char *path, Error *error);

/* Gives the job, whose source must be "/", all but the extended attributes. `name` is for messages. */
int draft_pass_entries(Draft *draft, Command *command, const char *name, Error *error);
