/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Brings the content of a list of entries to a sink, which is a directory or a tar. Reading, expanding and
 * writing must overlap, within a fixed amount of memory.
 *
 * Each of a few threads owns one batch (batch.h), and repeats:
 *
 *   take the next entries -> read their blocks -> have the workers expand them -> wait -> call the sink
 *
 * A thread does one thing at a time. The overlap comes from there being two more threads than workers, up to
 * EXTRACT_THREADS_MAX.
 *
 * Batches are taken under a lock, and numbered in that order. Before it calls the sink, a batch waits for
 * the fragment blocks that an earlier batch is expanding for it and, if the sink is ordered, for all earlier
 * batches to be written. It never waits for a later one, so there is no deadlock. The first error stops
 * every thread; an ordered sink still gets every batch before the one that failed. */

#include "unpack/unpack.h"

/* Each holds a few descriptors (OPEN_DIRECTORIES_MAX), and all together stay well under a limit of 256. */
#define EXTRACT_THREADS_MAX 12

/* Expanded bytes of a file, valid until the sink returns. */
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
        /* If set, batches come one at a time and in the list's order. If not, they come side by side, and
         * the list is first sorted so that files which share a fragment block are together. */
        bool ordered;

        /* `thread` is below EXTRACT_THREADS_MAX, and no two running calls share it. */
        int (*write)(struct ExtractSink *sink,
                     unsigned thread,
                     const EntryPart *parts,
                     size_t n_parts,
                     Error *error);
} ExtractSink;

int extract(const Unpack *unpack, PlanEntries *entries, ExtractSink *sink, Error *error);
