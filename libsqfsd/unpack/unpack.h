/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes an image's entries to a directory or as a tar. From the top down:
 *
 *   plan.c         lists and checks the chosen entries, before anything is written
 *   entry-list.c   reads a choice of entries that the client has made
 *   directory.c    writes a plan to a directory; tar.c writes it as a tar, content.c as bare content
 *   extract.c      runs the threads that bring content to any of them
 *   batch.c        reads and expands one thread's share of that content
 *   create.c       makes one entry in a directory; attributes.c restores its metadata
 *   destination.c  opens directories there without following links */

#include "io/stream.h"
#include "pool/pool.h"
#include "unpack/destination.h"

typedef struct Unpack {
        UnpackPlan *plan;
        WorkQueue *queue;
        Report *report;
        uint64_t memory; /* for buffers, within unpack_memory_range() */
} Unpack;

/* The least that an unpack can work with, and the most that it can use. */
void unpack_memory_range(unsigned n_workers, uint64_t *ret_least, uint64_t *ret_best);

/* Lets a job refuse its destination before it reads the image. */
int unpack_require_empty(int fd, const char *name, Error *error);

/* Refuses a directory that is not empty, unless the settings say what becomes of its entries. A failure
 * leaves no file with only part of its content, and says how many entries it does leave. */
int unpack_to_directory(
        const Unpack *unpack, int fd, const char *name, const DestinationSettings *settings, Error *error);

/* The content of each file, under its first name and with holes as zeros, and nothing else. */
int unpack_content(const Unpack *unpack, OutputStream *stream, Error *error);

typedef struct TarNames {
        const char *root; /* what paths start with; NULL for nothing, and no entry for the root */
        unsigned strip;   /* the depth of the directories that stand for the root */
} TarNames;

typedef struct TarProgress {
        uint64_t size, n_entries;
} TarProgress;

/* After a failure the stream ends in the middle of an entry. `*ret` is what was written, even then. */
int unpack_to_tar(
        const Unpack *unpack, OutputStream *stream, const TarNames *names, TarProgress *ret, Error *error);
