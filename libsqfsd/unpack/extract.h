/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Brings the content of a list of entries to a sink. Each of a few threads takes the next batch from the
 * list, reads its blocks, has the work queue expand them and hands the result over. A thread does one thing
 * at a time, and the overlap comes from there being more threads than workers. */

#include "unpack/unpack.h"

/* Each holds a few descriptors, and all together stay well under a limit of 256. */
#define EXTRACT_THREADS_MAX 12

typedef struct ContentExtent {
        uint64_t offset; /* in the file */
        const uint8_t *bytes;
        size_t size;
} ContentExtent;

/* A stretch of an entry's content; whatever its extents do not cover is a hole. Every entry comes as at
 * least one part, even if it has no content. */
typedef struct EntryPart {
        PlanEntry *entry;
        uint64_t start, end;
        const ContentExtent *extents;
        size_t n_extents;
} EntryPart;

typedef struct ExtractSink {
        /* Batches come one at a time and in order. Otherwise they come side by side, and the list is sorted
         * so that files which share a fragment block are together. */
        bool ordered;

        /* `thread` is below EXTRACT_THREADS_MAX, and no two running calls share it. */
        int (*write)(struct ExtractSink *sink,
                     unsigned thread,
                     const EntryPart *parts,
                     size_t n_parts,
                     Error *error);
} ExtractSink;

int extract(const Unpack *unpack, PlanEntries *entries, ExtractSink *sink, Error *error);
