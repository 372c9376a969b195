/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the stages share. */

#include "action/channel.h"
#include "action/stages.h"
#include "base/hashmap.h"

/* What the tree does not keep about a node. */
typedef struct NodeFacts {
        const char *host_path; /* NULL if no scan has found it, or no test wants it */
        EntryStatus status;    /* on the host */
        bool finished;         /* stage 7 has had the inode */

        /* Of a directory. */
        Node *node; /* follows a move */
        uint32_t n_entries;
        bool lost_entries; /* to an exclude, or to stages 4 and 5 */
} NodeFacts;

struct ActionRun {
        ActionList list;
        Tree *tree;
        Report *report;
        ActionSettings settings;

        /* To NodeFacts from a Node, and from an Inode to those of its first name. A move makes a new node,
         * which is known by its inode. */
        Hashmap facts;
        Hashmap moved; /* from the old Node to the new */
        ARRAY(struct AddedXattr {
                const Node *node;
                const Xattr *xattr;
        })
        added_xattrs;
        Buffer answer;
};

/* After the scan, every node has them. */
static inline NodeFacts *node_facts(const ActionRun *run, const Node *node) {
        return VALUE_TO_PTR(hashmap_get(&run->facts, PTR_TO_VALUE(node))
                                    ?: hashmap_get(&run->facts, PTR_TO_VALUE(node->inode)));
}

/* Returns whether the action is to be done to the node, and logs that if it was asked for. */
int action_matches(ActionRun *run, const Action *action, Node *node, const NodeFacts *facts, Error *error);

#define for_each_action(action, run, wanted)                                                 \
        for (const Action *action = (run)->list.actions.items;                               \
             action && action < (run)->list.actions.items + (run)->list.actions.n; action++) \
                if (action->call->keyword->opcode == (wanted))

/* Stage 3. */
int actions_move(ActionRun *run, Error *error);

/* Stage 7. */
int actions_finish_inodes(ActionRun *run, Error *error);
