/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/hashmap.h"
#include "tree/tree.h"

struct Tree {
        Arena arena;
        Node *root;
        Hashmap unsorted; /* the nodes beyond their directory's `n_sorted`, by directory and name */

        uint64_t n_entries;
        uint32_t newest_mtime;

        pthread_mutex_t xattr_mutex; /* guards the rest */
        Arena xattr_arena;
        Hashmap xattr_sets;
};
