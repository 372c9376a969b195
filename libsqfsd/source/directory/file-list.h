/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A list of the host's entries, each with the path that it is to have in the image. The list is read into a
 * tree of those paths, which guides the scan: a directory holds what is listed below it and, only if it is
 * recursive, all that it holds on the host. Reading asks nothing of the host, and takes linear time.
 *
 * Host paths start at the source's top, and lead through no symbolic link. The list comes in three forms:
 *
 *   files-from   A line is a path, the same on the host and in the image. A slash at its end makes it
 *                recursive.
 *   file-map     A record is three fields, each ended by a NUL: letters, the host path and the image path.
 *                The letter r makes the entry recursive, and with it all that is listed below. With p, the
 *                directories above it are taken from those above it on the host; else any that is not listed
 *                is implicit. With u, the image path is one name, which gets a suffix if the root has it
 *                already. An empty path is the top, or the root.
 *   members      Host paths, which all go into the root. */

#include "base/hashmap.h"
#include "source/directory/host-path.h"
#include "source/internal.h"

typedef struct ListedEntry {
        struct ListedEntry *parent, *first_child, *next_sibling;
        const HostPath *host_directory; /* NULL if it is implicit; for the root, the directory itself */
        const char *host_name;          /* NULL if that is `name` too */
        Node *node;                     /* while pruning */
        bool recursive, has_record;
        char name[];
} ListedEntry;

typedef struct FileList {
        Source *source;
        const HostPath *top;
        ListedEntry *root;          /* NULL if the source has no list */
        Arena arena;                /* for the entries; host paths outlive the scan, and are in the tree's */
        ARRAY(ListedEntry *) order; /* all but the root, parents first */
        Hashmap entries, host_directories; /* by their parent and their name */
} FileList;

/* Reads the lists of the source's settings into one that has only its first two members set. */
int file_list_read(FileList *list, Error *error);
void file_list_done(FileList *list);

/* After the scan: removes the directories that only led to entries which were then left out. */
void file_list_prune(FileList *list, Node *top);

/* NULL if the directory, which may be NULL, has no such entry. Thread-safe. */
const ListedEntry *file_list_find(const FileList *list, const ListedEntry *directory, const char *name);
