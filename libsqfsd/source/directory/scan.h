/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Scans a directory on several threads. A directory is listed and sorted by one of them; its entries are
 * then looked at in batches by any, so a single huge directory is shared out too. No two threads write to
 * the same node, and the tree is the same whoever does what. */

#include "base/hashmap.h"
#include "source/directory/xattrs.h"

/* Some of a directory's entries or, while `end` is 0, the whole of one that is yet to be listed. */
typedef struct ScanBatch {
        Node *directory;
        const HostPath *host_path;
        uint32_t depth;
        dev_t device; /* of the top, or of the member that this is in */
        uint32_t start, end;
        const char *host_name; /* only for a member, whose name in the tree may be another */
} ScanBatch;

typedef ARRAY(ScanBatch) ScanBatches;

typedef struct Scan {
        Source *source;
        Node *top;
        ContentProvider *provider;

        pthread_mutex_t mutex; /* guards the rest */
        pthread_cond_t changed;
        ScanBatches pending; /* a stack, which keeps each thread close to where it was */
        unsigned n_busy;
        Hashmap linked_files;
        Error error;
} Scan;

/* One thread's share. */
typedef struct Scanner {
        Scan *scan;
        pthread_t thread;
        Arena arena;
        HostCursor cursor;
        XattrReader xattrs;
        Buffer listing;    /* names, each with its NUL */
        ScanBatches found; /* what the current batch has led to */
} Scanner;

/* Makes the directory's nodes, still without inodes, and adds batches for them to `found`. */
int scan_list(Scanner *scanner, const ScanBatch *batch, Error *error);

/* Gives the batch's nodes their inodes, and adds the directories among them to `found`. */
int scan_entries(Scanner *scanner, const ScanBatch *batch, Error *error);

/* Fills in the inode of the top directory and the batch's device, before it is listed. */
int scan_top(Scanner *scanner, ScanBatch *batch, Error *error);

/* In place of listing the top: makes a node and a pending batch for each of the source's members. */
int scan_plan_members(Scan *scan, const HostPath *top, Error *error);
