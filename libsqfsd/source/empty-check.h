/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A file that was empty when it was scanned is never read, so nothing else would notice that it has grown
 * since, or that its size hides content. This asks the provider of each such file, after all others have
 * been read. It takes a system call for each, so with many files it runs on threads of its own, while the
 * caller writes the image's tables. */

#include "source/source.h"

typedef struct EmptyCheck EmptyCheck;

/* After source_next() has returned 0. Until the check ends, the files' content fields must not change.
 * NULL when memory runs out. */
EmptyCheck *empty_check_start(const Source *source);

/* Does what is left on the calling thread, and gives the first failure. */
int empty_check_finish(EmptyCheck *check, Error *error);

/* Abandons a check that is still running. */
EmptyCheck *empty_check_free(EmptyCheck *check);
DEFINE_CLEANUP(EmptyCheck *, empty_check_free);
