/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Expands what a program will read next, on threads of its own, and hands it over before it is asked for. */

#include "image/image.h"

typedef struct ReadAhead ReadAhead;

/* Puts a range of a file into the page cache. Fails if the kernel does not know the file yet, and may block
 * on a read of the same pages. */
typedef int (*ReadAheadStore)(const ImageInode *file, uint64_t offset, const void *bytes, size_t size);

int read_ahead_new(Image *image, ReadAheadStore store, ReadAhead **ret);
ReadAhead *read_ahead_free(ReadAhead *ahead);
DEFINE_CLEANUP(ReadAhead *, read_ahead_free);

/* Call it for each read before serving it. It may hold the read back briefly while stores finish. */
void read_ahead_note(ReadAhead *ahead, const ImageInode *file, uint64_t offset, size_t size);

/* Returns once no store is under way and none will begin. */
void read_ahead_halt(ReadAhead *ahead);
