/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The actions that are asked once for each inode: xattrs and fragment groups. */

#include "action/run.h"
#include "tree/xattr.h"

typedef ARRAY(const Call *) Calls;

static int collect_matches(ActionRun *run, Node *node, Opcode opcode, Calls *calls, Error *error) {
        for_each_action(action, run, opcode) {
                int r = action_matches(run, action, node, node_facts(run, node), error);
                if (r < 0)
                        return r;
                if (r > 0 && array_append(calls, action->call) < 0)
                        return error_oom(error);
        }
        return 0;
}

static bool any_regex_matches(const Calls *calls, const char *name) {
        for (size_t i = 0; i < calls->n; i++)
                if (regex_matches(calls->items[i]->regex, name))
                        return true;
        return false;
}

static int filter_xattrs(ActionRun *run, Node *node, Error *error) {
        _cleanup_array_ Calls excludes = {}, includes = {};
        _cleanup_array_ ARRAY(Xattr) kept = {};
        const XattrSet *set = node->inode->xattrs;

        if (!set)
                return 0;

        int r = collect_matches(run, node, ACTION_XATTRS_EXCLUDE, &excludes, error)
                        ?: collect_matches(run, node, ACTION_XATTRS_INCLUDE, &includes, error);
        if (r < 0)
                return r;

        for (const Xattr *xattr = set->items; xattr < set->items + set->n; xattr++) {
                bool unwanted = any_regex_matches(&excludes, xattr->name) ||
                                (includes.n > 0 && !any_regex_matches(&includes, xattr->name));

                if (!unwanted && array_append(&kept, *xattr) < 0)
                        return error_oom(error);
        }
        return tree_intern_xattrs(run->tree, kept.items, kept.n, &node->inode->xattrs, error);
}

static int note_added_xattrs(ActionRun *run, Node *node, Error *error) {
        _cleanup_array_ Calls calls = {};

        int r = collect_matches(run, node, ACTION_XATTRS_ADD, &calls, error);
        for (size_t i = 0; r >= 0 && i < calls.n; i++)
                if (array_append(&run->added_xattrs, (struct AddedXattr){ node, &calls.items[i]->xattr }) <
                    0)
                        return error_oom(error);
        return r;
}

static int choose_fragment_group(ActionRun *run, Node *node, Error *error) {
        for_each_action(action, run, ACTION_FRAGMENT_GROUP) {
                int r = action_matches(run, action, node, node_facts(run, node), error);
                if (r > 0)
                        node->inode->file.content.storage.fragment_group =
                                action->call->storage.fragment_group;
                if (r != 0)
                        return MIN(r, 0);
        }
        return 0;
}

static int finish_inode(Node *node, void *userdata, Error *error) {
        ActionRun *run = userdata;
        NodeFacts *shared = VALUE_TO_PTR(hashmap_get(&run->facts, PTR_TO_VALUE(node->inode)));

        if (TAKE_VALUE(shared->finished, true))
                return 0;

        int r = run->settings.no_xattrs ? 0 : filter_xattrs(run, node, error) ?: note_added_xattrs(run, node, error);
        return r < 0 ? r : choose_fragment_group(run, node, error);
}

int actions_finish_inodes(ActionRun *run, Error *error) {
        return tree_sort(run->tree, error) ?: tree_walk(tree_root(run->tree), finish_inode, run, error);
}

int actions_add_xattrs(const ActionRun *run, Error *error) {
        for (size_t i = 0; run && i < run->added_xattrs.n; i++) {
                const struct AddedXattr *added = &run->added_xattrs.items[i];

                int r = tree_add_xattr(run->tree, added->node->inode, added->xattr, error);
                if (r < 0)
                        return node_error_prefix(added->node, r, error);
        }
        return 0;
}
