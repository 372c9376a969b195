/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Runs one job from its options. This is the daemon's only way into the engine. */

#include "base/report.h"
#include "io/io.h"
#include "options/options.h"
#include "pool/pool.h"

/* What all jobs share. */
typedef struct Engine {
        Pool *pool;
        Ring *ring;             /* NULL if the host forbids it */
        const char *ring_error; /* and then why */
        unsigned hash_bits;     /* 64; tests cut it to force collisions */
} Engine;

typedef struct JobRequest {
        JobKind kind;
        Options options;

        int input_fd;           /* the source of a pack, else the image */
        const char *input_name; /* for messages */

        /* With `output_entry`, a directory and one name in it. Without, the stream, the block device or
         * the directory to unpack into. Verify has neither. */
        int output_fd;
        const char *output_entry;
        const char *output_name; /* for messages */

        uint64_t memory; /* granted, within job_memory_range() */
} JobRequest;

/* The memory for buffers and encoders that a job needs to run at all, and to run at full speed. With less
 * than the second, it may use fewer workers. */
void job_memory_range(const JobRequest *request,
                      const Engine *engine,
                      uint64_t *ret_least,
                      uint64_t *ret_best);

/* Blocks until the job ends, so it gets a thread of its own. It closes none of the request's descriptors. */
int job_run(const JobRequest *request, const Engine *engine, Report *report, Error *error);
