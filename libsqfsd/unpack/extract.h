/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Brings the content of a list of entries to a sink. Each of a few threads takes the next batch from the
 * list, reads its blocks, has the work queue expand them and hands the result over. A thread does one thing
 * at a time, and the overlap comes from there being more threads than workers. */

#include "unpack/unpack.h"

/* Each holds a few descriptors, and all together stay well under a limit of 256. */
#define EXTRACT_THREADS_MAX 12

typedef struct Extent {
        uint64_t offset; /* in the file */
        const uint8_t *bytes;
        size_t size;
} Extent;

/* A stretch of an entry's content; whatever its extents do not cover is a hole. Every entry comes as at
 * least one part, even if it has no content. */
typedef struct Part {
        PlanEntry *entry;
        uint64_t start, end;
        const Extent *extents;
        size_t n_extents;
} Part;

typedef struct Sink {
        /* Batches come one at a time and in order. Otherwise they come side by side, and the list is sorted
         * so that files which share a fragment block are together. */
        bool ordered;

        /* `thread` is below EXTRACT_THREADS_MAX, and no two running calls share it. */
        int (*write)(struct Sink *sink, unsigned thread, const Part *parts, size_t n_parts, Error *error);
} Sink;

int extract(const Unpack *unpack, PlanEntries *entries, Sink *sink, Error *error);
