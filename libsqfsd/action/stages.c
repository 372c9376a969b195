/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "action/run.h"
#include "base/mode.h"

int action_run_new(
        const ActionSettings *settings, Tree *tree, Report *report, ActionRun **ret, Error *error) {
        _cleanup_(action_run_freep) ActionRun *run = malloc(sizeof(*run));
        if (!run)
                return error_oom(error);

        *run = (ActionRun){ .tree = tree, .report = report, .settings = *settings };
        for (size_t i = 0; i < settings->n_texts; i++) {
                int r = action_list_add_option(&run->list, settings->texts[i], error);
                if (r < 0)
                        return error_prefix(error, r, "the action '%.60s'", settings->texts[i]);
        }

        *ret = TAKE_PTR(run);
        return 0;
}

ActionRun *action_run_free(ActionRun *run) {
        if (!run)
                return NULL;

        action_list_done(&run->list);
        hashmap_done(&run->facts);
        hashmap_done(&run->moved);
        array_done(&run->added_xattrs);
        array_done(&run->answer);
        free(run);
        return NULL;
}

/* Finds or makes them. NULL when memory runs out. */
static NodeFacts *ensure_facts(ActionRun *run, const Node *node) {
        NodeFacts *facts = node_facts(run, node);
        if (facts)
                return facts;

        facts = arena_alloc(&run->list.arena, sizeof(*facts));
        if (!facts || hashmap_add(&run->facts, PTR_TO_VALUE(node), PTR_TO_VALUE(facts)) < 0)
                return NULL;

        facts->status.n_links = 1;
        return facts;
}

/* Brings the facts up to date after entries have been added or moved. A move can make the tree too deep
 * for a walk, so this also checks that. */
static int update_facts(ActionRun *run, Node *node, size_t depth, Error *error) {
        const Inode *inode = node->inode;

        NodeFacts *facts = ensure_facts(run, node);
        if (!facts || (!hashmap_get(&run->facts, PTR_TO_VALUE(inode)) &&
                       hashmap_add(&run->facts, PTR_TO_VALUE(inode), PTR_TO_VALUE(facts)) < 0))
                return error_oom(error);

        facts->node = node;
        facts->n_entries = 0;

        int r = tree_check_depth(depth, error);
        for (uint32_t i = 0; r >= 0 && S_ISDIR(inode->mode) && i < inode->directory.n_children; i++)
                if (inode->directory.children[i]->inode) {
                        facts->n_entries++;
                        r = update_facts(run, inode->directory.children[i], depth + 1, error);
                }
        return r;
}

int actions_on_excluded(ActionRun *run, Node *directory, Error *error) {
        if (!run)
                return 0;

        NodeFacts *facts = ensure_facts(run, directory);
        if (!facts)
                return error_oom(error);

        facts->lost_entries = true;
        return 0;
}

static bool is_empty_for_reason(const NodeFacts *facts, const Call *call) {
        return facts->n_entries == 0 &&
               (facts->lost_entries ? call->empty.if_excluded : call->empty.if_source);
}

/* Whether an exclude, a prune or an empty takes the node out. */
static int is_unwanted(ActionRun *run, Node *node, const NodeFacts *facts, Opcode opcode, Error *error) {
        if (!node->parent)
                return false;

        for_each_action(action, run, opcode) {
                if (opcode == ACTION_EMPTY && !is_empty_for_reason(facts, action->call))
                        continue;

                int r = action_matches(run, action, node, facts, error);
                if (r != 0)
                        return r < 0 ? r : actions_on_excluded(run, node->parent, error) ?: true;
        }
        return false;
}

int actions_on_scanned(
        ActionRun *run, Node *node, const struct stat *status, const char *host_path, Error *error) {
        NodeFacts found = { host_path, entry_status_from_stat(status) };

        int r = is_unwanted(run, node, &found, ACTION_EXCLUDE, error);
        if (r != 0)
                return r;

        NodeFacts *facts = ensure_facts(run, node);
        if (!facts)
                return error_oom(error);

        facts->status = found.status;
        if (!run->list.needs_host_paths)
                return false;

        facts->host_path = arena_copy(&run->list.arena, host_path, strlen(host_path));
        return facts->host_path ? false : error_oom(error);
}

/* Looks at the symbolic links, or at all else. */
static int remove_children_first(ActionRun *run, Node *node, Opcode opcode, bool links, Error *error) {
        const Inode *inode = node->inode;
        int r = 0;

        if (!inode)
                return 0;

        for (uint32_t i = 0; r >= 0 && S_ISDIR(inode->mode) && i < inode->directory.n_children; i++)
                r = remove_children_first(run, inode->directory.children[i], opcode, links, error);
        if (r >= 0 && S_ISLNK(inode->mode) == links)
                r = is_unwanted(run, node, node_facts(run, node), opcode, error);
        if (r > 0) {
                node_remove(node);
                node_facts(run, node->parent)->n_entries--;
        }
        return MIN(r, 0);
}

static void change_inode(Inode *inode, const Call *call) {
        Storage *storage = &inode->file.content.storage;
        Opcode opcode = call->keyword->opcode;

        if (opcode == ACTION_UID || opcode == ACTION_GUID)
                inode->uid = call->owner.uid;
        if (opcode == ACTION_GID || opcode == ACTION_GUID)
                inode->gid = call->owner.gid;
        if (opcode == ACTION_CHMOD)
                inode->mode = mode_change_apply(call->arguments, inode->mode);
        if (opcode == ACTION_COMPRESS)
                storage->compress = call->keyword->choice;
        if (opcode == ACTION_FRAGMENTS)
                storage->fragments = call->keyword->choice;
        if (opcode == ACTION_TAIL_PACKING)
                storage->tail_packing = call->keyword->choice;
        if (opcode == ACTION_ALIGN)
                storage->alignment_log = call->storage.alignment_log;
}

static int change_attributes(ActionRun *run, Node *node, Error *error) {
        for (size_t i = 0; i < run->list.actions.n; i++) {
                const Action *action = &run->list.actions.items[i];
                Opcode opcode = action->call->keyword->opcode;

                if (opcode < ACTION_NOOP || opcode > ACTION_ALIGN)
                        continue;

                int r = action_matches(run, action, node, node_facts(run, node), error);
                if (r < 0)
                        return r;
                if (r > 0)
                        change_inode(node->inode, action->call);
        }
        return 0;
}

static int change_unless_root(Node *node, void *run, Error *error) {
        return node->parent ? change_attributes(run, node, error) : 0;
}

int actions_change_scanned(ActionRun *run, Error *error) {
        if (!run)
                return 0;

        Node *root = tree_root(run->tree);
        return update_facts(run, root, 0, error) ?: tree_walk(root, change_unless_root, run, error);
}

int actions_change_tree(ActionRun *run, Error *error) {
        if (!run)
                return 0;

        Node *root = tree_root(run->tree);
        int r = update_facts(run, root, 0, error);
        if (r >= 0)
                r = actions_move(run, error);
        if (r >= 0)
                r = update_facts(run, root, 0, error);
        if (r >= 0)
                r = remove_children_first(run, root, ACTION_PRUNE, true, error);
        if (r >= 0)
                r = remove_children_first(run, root, ACTION_PRUNE, false, error);
        if (r >= 0)
                r = remove_children_first(run, root, ACTION_EMPTY, false, error);
        if (r >= 0)
                r = change_attributes(run, root, error);
        return r < 0 ? r : actions_finish_inodes(run, error);
}
