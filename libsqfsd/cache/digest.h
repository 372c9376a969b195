/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* SHA-256 over a fixed text and a block. A faster hash would let a crafted file take another's place. */

#include "cache/folder.h"

typedef struct Digest Digest;

int digest_new(const char *prefix, Digest **ret, Error *error);
Digest *digest_free(Digest *digest);

/* Thread-safe, and does no I/O. */
void digest_compute(const Digest *digest, const void *bytes, size_t size, uint8_t ret[CACHE_KEY_SIZE]);
