/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds other names for entries that meet in the root: those of several sources, and those of a source and
 * the image that it is appended to. */

#include <stdio.h>
#include <string.h>

#include "source/internal.h"

/* More could use up the room that a report has for details. */
#define RENAMES_DETAILED_MAX 256

static bool is_reserved(const Source *source, const char *name) {
        return source->settings.reserved && tree_child(source->tree, source->settings.reserved, name);
}

static int report_rename(Source *source, const char *from, const char *to, Error *error) {
        char pair[2 * UNIQUE_NAME_MAX];

        if (source->n_renames++ >= RENAMES_DETAILED_MAX) {
                report_note(source->report, "renamed-source", "further entries have new names too", to);
                return 0;
        }
        (void) snprintf(pair, sizeof(pair), "%s/%s", from, to);
        return report_add_detail(source->report, "renamed", pair, error);
}

int source_choose_name(Source *source,
                       const char *wanted,
                       NameTest is_taken,
                       const void *userdata,
                       char name[UNIQUE_NAME_MAX],
                       Error *error) {
        char tried[UNIQUE_NAME_MAX];
        int r = 0;

        (void) snprintf(name, UNIQUE_NAME_MAX, "%s", wanted);
        for (unsigned i = 1; r >= 0 && (is_reserved(source, name) || is_taken(userdata, name)); i++) {
                memcpy(tried, name, sizeof(tried));
                (void) snprintf(name, UNIQUE_NAME_MAX, "%s_%u", wanted, i);
                r = report_check_canceled(source->report, error)
                            ?: report_rename(source, tried, name, error);
        }
        return r;
}

static bool is_in_root(const void *tree, const char *name) {
        return tree_child(tree, tree_root(tree), name);
}

static int rename_entry(Source *source, Node *node, Error *error) {
        char name[UNIQUE_NAME_MAX];

        int r = source_choose_name(source, node->name, is_in_root, source->tree, name, error);
        if (r >= 0)
                r = tree_add(source->tree, node->parent, name, node->inode, NULL, error);
        if (r < 0)
                return node_error_prefix(node, r, error);

        node_remove(node);
        return 0;
}

int source_avoid_reserved_names(Source *source, Error *error) {
        const Inode *root = tree_root(source->tree)->inode;
        int r = 0;

        for (uint32_t i = 0, n = root->directory.n_children; r >= 0 && i < n; i++) {
                Node *node = root->directory.children[i];

                if (node->inode && is_reserved(source, node->name))
                        r = rename_entry(source, node, error);
        }
        return r;
}
