/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A source fills a tree and hands out its regular files in the order in which they are to be stored. */

#include "tree/tree.h"

typedef struct Source Source;

/* Serves the files of a finished tree that still have a content provider. */
int source_from_tree(Tree *tree, Report *report, Source **ret, Error *error);

/* Content providers stay valid until the source is freed. */
Source *source_free(Source *source);
DEFINE_CLEANUP(Source *, source_free);

/* Returns 1 and a non-empty file that has a provider, each inode once; or 0 at the end, when the tree has
 * been edited and finished. One thread at a time. It never again touches the size, content or location of
 * a file that it has handed out. The source sets the report's bytes_total where it can tell it, in bytes of
 * file content. */
int source_next(Source *source, Inode **ret, Error *error);

/* Wakes a call that waits for a pipe, which then fails with -ECANCELED. From any thread. */
void source_interrupt(Source *source);
