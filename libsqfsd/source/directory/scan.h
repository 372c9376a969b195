/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Scans a directory into the tree on several threads.
 *
 * The work is a shared stack of batches. A batch first stands for a whole directory, which one thread lists
 * and sorts. That gives a node for each name, and new batches of a few hundred nodes each. Any thread then
 * fills in their inodes, so a single huge directory is shared out too, and each subdirectory becomes a batch
 * in turn. The scan is over when the stack is empty and no thread is busy.
 *
 * No two threads write to the same node, and each allocates from an arena of its own. They share only the
 * tables of hard links and of xattrs. So the tree is the same whichever thread does what. */

#include "source/directory/file-list.h"
#include "source/directory/xattrs.h"

/* Some of a directory's entries or, while `end` is 0, the whole of one that is yet to be listed. */
typedef struct ScanBatch {
        Node *directory;
        const HostPath *host_path; /* NULL if the directory holds only what is listed */
        uint32_t depth;
        dev_t device; /* of the top, or of the listed entry that this is in */
        uint32_t start, end;
        const ListedEntry *listed; /* the directory, if the file list has it */
} ScanBatch;

typedef ARRAY(ScanBatch) ScanBatches;

typedef struct Scan {
        Source *source;
        Node *top;
        ContentProvider *provider;
        FileList list;

        pthread_mutex_t mutex; /* guards the rest */
        pthread_cond_t changed;
        ScanBatches pending; /* a stack, which keeps each thread close to where it was */
        unsigned n_busy;
        Hashmap linked_files; /* those with several names, by device and inode number */
        Error error;
} Scan;

/* One thread's state. */
typedef struct Scanner {
        Scan *scan;
        pthread_t thread;
        Arena arena;
        HostCursor cursor;
        XattrReader xattrs;
        Buffer listing;    /* names, each with its NUL */
        ScanBatches found; /* the new batches that the current one has produced */
} Scanner;

/* Makes the directory's nodes, still without inodes, and adds batches for them to `found`. */
int scan_list(Scanner *scanner, const ScanBatch *batch, Error *error);

/* Gives the batch's nodes their inodes, and adds the directories among them to `found`. */
int scan_entries(Scanner *scanner, const ScanBatch *batch, Error *error);

/* Fills in the inode of the top directory and the batch's device, before it is listed. */
int scan_top(Scanner *scanner, ScanBatch *batch, Error *error);
