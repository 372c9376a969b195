/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "edit/append.h"

int append_set_aside(Tree *tree, const char *name, Node **ret, Error *error) {
        Node *root = tree_root(tree), *fresh = tree_new_top(tree), *old = tree_new_top(tree);
        if (!fresh || !old)
                return error_oom(error);

        Inode *inode = TAKE_VALUE(root->inode, fresh->inode);
        *ret = old;
        if (name)
                return tree_add(tree, old, name, inode, NULL, error);

        old->inode = inode;
        for (uint32_t i = 0; i < inode->directory.n_children; i++)
                inode->directory.children[i]->parent = old;
        return 0;
}

int append_join(Tree *tree, const Node *old, Report *report, Error *error) {
        for (uint32_t i = 0; i < old->inode->directory.n_children; i++) {
                const Node *child = old->inode->directory.children[i];

                int r = tree_child(tree, tree_root(tree), child->name)
                                ? error_set(error, -EEXIST,
                                            "the image has %s already, and appending cannot replace it",
                                            child->name)
                                : tree_add(tree, tree_root(tree), child->name, child->inode, NULL, error);
                if (r < 0)
                        return r;
        }
        return tree_finish(tree, report, error);
}
