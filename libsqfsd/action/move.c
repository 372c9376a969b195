/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* move(PATH) works like mv(1), from the entry's directory. Moves are planned on the tree as it is, and then
 * made in the order of a walk. As in mksquashfs, one that cannot be made is left out with a warning. */

#include <string.h>

#include "action/run.h"

/* One action may give the directory, and another the name. */
typedef struct Move {
        Node *node;
        const NodeFacts *directory; /* NULL to stay */
        const char *name;           /* NULL to keep it */
} Move;

typedef struct MovePlan {
        ActionRun *run;
        ARRAY(Move) moves;
} MovePlan;

static int refuse(const ActionRun *run, const Move *move, Error *error) {
        return node_warn(
                move->node, run->report, "not-moved",
                "a move action's destination is taken, in no directory, within what is moved, or at odds with another",
                error);
}

/* Returns the directory that the path leads to, with the new name if it ends in one; or NULL. */
static Node *find_destination(const Tree *tree, Node *node, char *path, const char **ret_name) {
        Node *directory = *path == '/' ? tree_root(tree) : node->parent;
        char *state;

        *ret_name = NULL;
        for (const char *name = strtok_r(path, "/", &state); name; name = strtok_r(NULL, "/", &state)) {
                if (*ret_name)
                        return NULL;

                Node *child = tree_child(tree, directory, name);
                if (strcmp(name, "..") == 0)
                        directory = directory->parent ?: directory;
                else if (child && S_ISDIR(child->inode->mode))
                        directory = child;
                else if (strcmp(name, ".") != 0)
                        *ret_name = name;
        }
        return directory;
}

static int plan_action(ActionRun *run, const Action *action, Move *move, Error *error) {
        Node *node = move->node;
        const char *name;

        char *path = arena_copy(&run->list.arena, action->call->first, strlen(action->call->first));
        if (!path)
                return error_oom(error);

        Node *directory = find_destination(run->tree, node, path, &name);
        if (!directory)
                return refuse(run, move, error);

        bool leaves = directory != node->parent;
        if (name && move->name && strcmp(move->name, name) != 0)
                return refuse(run, move, error);

        move->name = name ?: move->name;
        if (leaves && move->directory && move->directory->node != directory)
                return refuse(run, move, error);
        if (leaves)
                move->directory = node_facts(run, directory);
        return 0;
}

static Node *destination_of(const Move *move) {
        return move->directory ? move->directory->node : move->node->parent;
}

/* Asked twice: a move must be possible in the tree as it was, and after the moves before it. */
static bool is_possible(const Tree *tree, const Move *move) {
        for (const Node *above = destination_of(move); above; above = above->parent)
                if (above == move->node)
                        return false;
        return !tree_child(tree, destination_of(move), move->name ?: move->node->name);
}

static int plan_node(Node *node, void *userdata, Error *error) {
        MovePlan *plan = userdata;
        ActionRun *run = plan->run;
        Move move = { node };

        if (!node->parent)
                return 0;

        for_each_action(action, run, ACTION_MOVE) {
                int r = action_matches(run, action, node, node_facts(run, node), error);
                if (r > 0)
                        r = plan_action(run, action, &move, error);
                if (r < 0)
                        return r;
        }
        if (!move.directory && !move.name)
                return 0;
        if (!is_possible(run->tree, &move))
                return refuse(run, &move, error);
        return array_append(&plan->moves, move) < 0 ? error_oom(error) : 0;
}

static int make_move(ActionRun *run, const Move *move, Error *error) {
        Node *node = move->node;

        if (!is_possible(run->tree, move))
                return refuse(run, move, error);

        NodeFacts *facts = node_facts(run, node);
        int r = tree_add(run->tree, destination_of(move), move->name ?: node->name, node->inode,
                         &facts->node, error);
        if (r < 0)
                return node_error_prefix(node, r, error);

        node_remove(node);
        return hashmap_add(&run->moved, PTR_TO_VALUE(node), PTR_TO_VALUE(facts->node)) < 0 ? error_oom(error)
                                                                                           : 0;
}

Node *actions_follow_node(const ActionRun *run, Node *node) {
        if (run && node && !node->inode)
                node = VALUE_TO_PTR(hashmap_get(&run->moved, PTR_TO_VALUE(node)));
        return node && node->inode ? node : NULL;
}

int actions_move(ActionRun *run, Error *error) {
        MovePlan plan = { run };

        int r = tree_walk(tree_root(run->tree), plan_node, &plan, error);
        for (size_t i = 0; r >= 0 && i < plan.moves.n; i++)
                r = make_move(run, &plan.moves.items[i], error);

        array_done(&plan.moves);
        return r;
}
