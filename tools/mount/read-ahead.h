/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Expands what a program will read next into the image's block cache, on threads of its own. */

#include "image/image.h"

typedef struct ReadAhead ReadAhead;

int read_ahead_new(Image *image, ReadAhead **ret);
ReadAhead *read_ahead_free(ReadAhead *ahead);
DEFINE_CLEANUP(ReadAhead *, read_ahead_free);

/* Call it for each read before serving it. */
void read_ahead_note(ReadAhead *ahead, const ImageInode *file, uint64_t offset, size_t size);
