/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "tree/intern.h"
#include "tree/tree.h"

struct Tree {
        Arena arena;
        Node *root;
        Hashmap unsorted; /* the nodes beyond their directory's `n_sorted`, by directory and name */

        uint64_t n_entries;
        uint32_t newest_mtime;

        pthread_mutex_t xattr_mutex; /* guards the rest */
        Arena xattr_arena;
        Hashmap xattr_sets;        /* by the hash of all names and values */
        InternTable xattr_strings; /* those names and values */
};

/* For loops over a directory: also prefetches the children that come next. A tar's entries lie in memory in
 * the tar's order, so each would otherwise be a cache miss. */
static inline Node *directory_child(const Inode *directory, uint32_t i) {
        Node *const *children = directory->directory.children;

        if (i + 16 < directory->directory.n_children) {
                __builtin_prefetch(children[i + 16]);
                __builtin_prefetch(children[i + 8]->inode);
        }
        return children[i];
}
