/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Applies actions to a tree, in the stages of mksquashfs. Each stage is done for the whole tree before the
 * next begins, and within one the actions keep their order:
 *
 *     1. exclude                               during the scan, so what it leaves out is never read
 *     2. owners, modes, storage of a file      before the pseudo files, which they do not reach
 *     3. move                                  every destination is found before anything moves
 *     4. prune                                 links, while their targets exist; then children first
 *     5. empty                                 children first
 *     6. stage 2 for the root
 *     7. xattrs, fragment groups               once for each inode, under its first name
 *
 * The options for the whole tree come after all that: tests do not see them, and they win.
 * Nothing here is thread-safe, so a scan that has actions runs on one thread. */

#include "action/action.h"

typedef struct ActionRun ActionRun;

typedef struct ActionSettings {
        char *const *texts; /* as for action_list_add_option() */
        size_t n_texts;
        int socket_fd; /* borrowed; negative if there is none. See channel.h. */
        uint32_t block_size;
        bool no_xattrs;
} ActionSettings;

int action_run_new(
        const ActionSettings *settings, Tree *tree, Report *report, ActionRun **ret, Error *error);
ActionRun *action_run_free(ActionRun *run);
DEFINE_CLEANUP(ActionRun *, action_run_free);

/* Stage 1. A scan calls this for the root, and for each other node before it gives it an inode. Returns
 * whether the entry is excluded. */
int actions_on_scanned(
        ActionRun *run, Node *node, const struct stat *status, const char *host_path, Error *error);

/* The rest do nothing if the run is NULL. A scan calls this when an option keeps an entry out of a
 * directory. */
int actions_on_excluded(ActionRun *run, Node *directory, Error *error);

/* Stage 2. */
int actions_change_scanned(ActionRun *run, Error *error);

/* Stages 3 to 7, but the new xattrs are only noted. */
int actions_change_tree(ActionRun *run, Error *error);

/* After that: the node that an earlier one has become, or NULL if it was removed. */
Node *actions_follow_node(const ActionRun *run, Node *node);

/* Adds the new xattrs, once the options' filter can no longer remove them. */
int actions_add_xattrs(const ActionRun *run, Error *error);
