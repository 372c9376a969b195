/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/limits.h"
#include "tree/internal.h"
#include "tree/name-sort.h"

/* For the walk that counts entries, links and distinct ids, and checks them against the limits. */
typedef struct TreeCounter {
        Tree *tree;
        Report *report;
        Hashmap ids;
        int64_t last_id; /* spares most lookups */
} TreeCounter;

static int sort_directory(Inode *inode) {
        Node **children = inode->directory.children;
        uint32_t n = inode->directory.n_children;

        _cleanup_free_ const char **names = calloc(n, sizeof(*names));
        if (!names)
                return -ENOMEM;

        for (uint32_t i = 0; i < n; i++)
                names[i] = children[i]->name;
        sort_names(names, n);
        for (uint32_t i = 0; i < n; i++)
                children[i] = CONTAINER_OF(names[i], Node, name);
        return 0;
}

static int sort_and_prune(Node *node, _unused_ void *userdata, Error *error) {
        Inode *inode = node->inode;

        inode->n_links = 0;
        if (!S_ISDIR(inode->mode))
                return 0;
        if (inode->directory.n_sorted < inode->directory.n_children && sort_directory(inode) < 0)
                return error_oom(error);

        uint32_t n = 0;
        for (uint32_t i = 0; i < inode->directory.n_children; i++)
                if (inode->directory.children[i]->inode)
                        inode->directory.children[n++] = inode->directory.children[i];
        inode->directory.n_children = inode->directory.n_sorted = n;
        return 0;
}

static int count_id(TreeCounter *counter, uint32_t id, Error *error) {
        if (TAKE_VALUE(counter->last_id, id) == id || hashmap_get(&counter->ids, id))
                return 0;

        if (counter->ids.n >= LIMIT_IDS)
                return error_set(
                        error, -EOVERFLOW,
                        "there are more distinct user and group ids than the limit of %d; see --owner",
                        LIMIT_IDS);
        return hashmap_add(&counter->ids, id, true) < 0 ? error_oom(error) : 0;
}

static int count_inode(TreeCounter *counter, const Node *node, Error *error) {
        Inode *inode = node->inode;

        int r = count_id(counter, inode->uid, error);
        if (r >= 0)
                r = count_id(counter, inode->gid, error);
        if (r >= 0 && (inode->mtime < 0 || inode->mtime > UINT32_MAX))
                r = node_warn(
                        node, counter->report, "time-range",
                        "times before 1970 or after 2106 cannot be stored, and become the nearest that can",
                        error);
        if (r < 0)
                return r;

        inode->mtime = CLAMP(inode->mtime, 0, (int64_t) UINT32_MAX);
        counter->tree->newest_mtime = MAX(counter->tree->newest_mtime, (uint32_t) inode->mtime);
        return 0;
}

static int count_node(TreeCounter *counter, const Node *node, size_t depth, Error *error) {
        Inode *inode = node->inode;

        int r = tree_check_depth(depth, error);
        if (r < 0)
                return node_error_prefix(node, r, error);
        if (++counter->tree->n_entries > LIMIT_ENTRIES)
                return error_set(error, -EOVERFLOW, "there are more entries than the limit of %d",
                                 LIMIT_ENTRIES);

        if (inode->n_links++ == 0)
                r = count_inode(counter, node, error);
        if (!S_ISDIR(inode->mode))
                return r;

        inode->n_links = 2;
        for (uint32_t i = 0; r >= 0 && i < inode->directory.n_children; i++) {
                const Node *child = directory_child(inode, i);

                inode->n_links += S_ISDIR(child->inode->mode);
                r = count_node(counter, child, depth + 1, error);
        }
        return r;
}

int tree_sort(Tree *tree, Error *error) {
        /* Every directory is about to be sorted. The index is freed first, to lower the peak of memory. */
        hashmap_done(&tree->unsorted);
        return tree_walk(tree->root, sort_and_prune, NULL, error);
}

int tree_finish(Tree *tree, Report *report, Error *error) {
        TreeCounter counter = { .tree = tree, .report = report, .last_id = -1 };

        int r = tree_sort(tree, error);
        if (r < 0)
                return r;

        tree->n_entries = tree->newest_mtime = 0;
        r = count_node(&counter, tree->root, 0, error);
        hashmap_done(&counter.ids);
        return r;
}

uint64_t tree_n_entries(const Tree *tree) {
        return tree->n_entries;
}

uint32_t tree_newest_mtime(const Tree *tree) {
        return tree->newest_mtime;
}
