/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The image's files, each expanded whole into a real one without a name. The latest are kept. Threads share
 * the work on a large file, and expand the next ones while a program reads in the image's order. */

#include "image/image.h"
#include "preload/protocol.h"

typedef struct Expander Expander;

/* Hears of a whole copy in memory, which programs may then open without asking; and with a negative
 * descriptor, of its end. It must not call the expander. */
typedef void (*CopySharer)(void *userdata, const ImageInode *file, int fd);

int expander_new(Image *image, CopySharer share, void *userdata, Expander **ret, Error *error);
Expander *expander_free(Expander *expander);

/* Returns a new descriptor for reading, with the mode of a stand-in. */
int expander_open(Expander *expander, const ImageInode *file, Error *error);
