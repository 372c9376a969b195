/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/limits.h"
#include "tree/internal.h"
#include "tree/name-sort.h"

typedef struct Census {
        Tree *tree;
        Report *report;
        Hashmap ids;
        int64_t last_id;
} Census;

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

static int tidy(Node *node, _unused_ void *userdata, Error *error) {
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

static int count_id(Census *census, uint32_t id, Error *error) {
        if (TAKE_VALUE(census->last_id, id) == id || hashmap_get(&census->ids, id))
                return 0;

        if (census->ids.n >= LIMIT_IDS)
                return error_set(
                        error, -EOVERFLOW,
                        "there are more distinct user and group ids than the limit of %d; see --owner",
                        LIMIT_IDS);
        return hashmap_add(&census->ids, id, true) < 0 ? error_oom(error) : 0;
}

static int count_inode(Census *census, const Node *node, Error *error) {
        Inode *inode = node->inode;

        int r = count_id(census, inode->uid, error);
        if (r >= 0)
                r = count_id(census, inode->gid, error);
        if (r >= 0 && (inode->mtime < 0 || inode->mtime > UINT32_MAX))
                r = node_warn(
                        node, census->report, "time-range",
                        "times before 1970 or after 2106 cannot be stored, and become the nearest that can",
                        error);
        if (r < 0)
                return r;

        inode->mtime = CLAMP(inode->mtime, 0, (int64_t) UINT32_MAX);
        census->tree->newest_mtime = MAX(census->tree->newest_mtime, (uint32_t) inode->mtime);
        return 0;
}

static int count_node(Census *census, const Node *node, size_t depth, Error *error) {
        Inode *inode = node->inode;

        int r = tree_check_depth(depth, error);
        if (r < 0)
                return node_error_prefix(node, r, error);
        if (++census->tree->n_entries > LIMIT_ENTRIES)
                return error_set(error, -EOVERFLOW, "there are more entries than the limit of %d",
                                 LIMIT_ENTRIES);

        if (inode->n_links++ == 0)
                r = count_inode(census, node, error);
        if (!S_ISDIR(inode->mode))
                return r;

        inode->n_links = 2;
        for (uint32_t i = 0; r >= 0 && i < inode->directory.n_children; i++) {
                const Node *child = directory_child(inode, i);

                inode->n_links += S_ISDIR(child->inode->mode);
                r = count_node(census, child, depth + 1, error);
        }
        return r;
}

int tree_finish(Tree *tree, Report *report, Error *error) {
        Census census = { .tree = tree, .report = report, .last_id = -1 };

        /* First, since sorting needs the memory. */
        hashmap_done(&tree->unsorted);

        int r = tree_walk(tree->root, tidy, NULL, error);
        if (r < 0)
                return r;

        tree->n_entries = tree->newest_mtime = 0;
        r = count_node(&census, tree->root, 0, error);
        hashmap_done(&census.ids);
        return r;
}

uint64_t tree_n_entries(const Tree *tree) {
        return tree->n_entries;
}

uint32_t tree_newest_mtime(const Tree *tree) {
        return tree->newest_mtime;
}
