/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the ring, its plain twin and streams share. Private to this folder. */

#include <limits.h>

#include "io/io.h"

/* Drops `size` bytes, and any empty elements after them, from the front of a vector. */
void vector_advance(struct iovec **vector, size_t *n_vector, size_t size);

/* Takes one call's result, a count or a negative errno value. Returns 1 if the request needs another call,
 * or else the request's result. */
int request_advance(IoRequest *request, ssize_t result);

/* Carries out the rest of a request by plain calls, and returns its result. */
int request_run_plainly(IoRequest *request);

void ring_submit(Ring *ring, IoRequest *request);
