/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the ring, plain calls, devices and streams share. Private to this folder. */

#include <limits.h>
#include <stdatomic.h>

#include "io/io.h"

/* Takes over a file's requests, for a file that may move while it is written. */
struct IoOverride {
        /* Carries the request out on the submitting thread, and returns its result. */
        int (*run)(IoOverride *override, IoRequest *request);
        const char *_Atomic name; /* of where the file is now, for messages */
};

/* Drops `size` bytes, and any empty elements after them, from the front of a vector. */
void vector_advance(struct iovec **vector, size_t *n_vector, size_t size);

/* Takes one call's result, a count or a negative errno value. Returns 1 if the request needs another call,
 * or else the request's result. */
int request_advance(IoRequest *request, ssize_t result);

/* Carries out the rest of a request by plain calls, and returns its result. */
int request_run_plainly(IoRequest *request);

/* The position after the request's last byte. */
uint64_t request_end(const IoRequest *request);

/* For a write that is about to start: has the kernel begin to put earlier ones on the disk. */
void request_start_write_back(const IoRequest *request);

void ring_submit(Ring *ring, IoRequest *request);
