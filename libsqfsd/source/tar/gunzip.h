/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Inflates a gzip file that arrives in pieces of any size, and checks it. The file may be several members in
 * a row, with zeros between or after them. */

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

typedef struct Gunzip Gunzip;

/* The name is for messages, and is borrowed. */
int gunzip_new(const char *name, Gunzip **ret, Error *error);
Gunzip *gunzip_free(Gunzip *gunzip);
DEFINE_CLEANUP(Gunzip *, gunzip_free);

/* Lends the next input, until gunzip_read() returns 0. */
void gunzip_feed(Gunzip *gunzip, const void *bytes, size_t size);

/* Returns the size of the next output, which stays valid until the next call, or 0 if it needs input. */
ssize_t gunzip_read(Gunzip *gunzip, const void **ret, Error *error);

/* Once gunzip_read() has returned 0: whether the file is cut short if it ends here. */
bool gunzip_is_in_member(const Gunzip *gunzip);
