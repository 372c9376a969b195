/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A temporary file that holds an output until it is complete, for a stream or a block device, where no
 * rename can publish it. Private to this folder. */

#include "io/io.h"
#include "io/stream.h"

typedef struct OutputSpool {
        int fd;
        char *name;     /* for messages; it says where the file is */
        bool in_memory; /* with no limit but that of the memory itself */
        void *buffer;   /* allocated early, so that a lack of memory cannot stop a copy half-way */
} OutputSpool;

#define OUTPUT_SPOOL_NONE ((OutputSpool){ .fd = -EBADF })

int output_spool_open(OutputSpool *spool, const char *output_name, Error *error);
void output_spool_done(OutputSpool *spool);

/* Copies the bytes from `start` to `end` to the same offsets. It cannot be canceled. */
int output_spool_copy(
        const OutputSpool *spool, uint64_t start, uint64_t end, const IoFile *to, Error *error);

int output_spool_send(const OutputSpool *spool, uint64_t size, OutputStream *to, Error *error);
