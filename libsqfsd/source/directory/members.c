/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gathers chosen entries from all over a directory into one root, as mksquashfs does with several sources.
 */

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "source/directory/scan.h"

/* Makes host paths for the directories on the way, and leaves the last name in `batch`. */
static int
resolve_member(Arena *arena, const HostPath *top, const char *member, ScanBatch *batch, Error *error) {
        char *path = arena_copy(arena, member, strlen(member));
        if (!path)
                return error_oom(error);
        if (!path_normalize(path) || *path == 0)
                return error_set(error, -EINVAL, "'%s' is not a path below %s", member, top->name);

        for (batch->host_path = top; strchr(path, '/');) {
                HostPath *step = arena_alloc(arena, sizeof(*step));
                if (!step)
                        return error_oom(error);

                *step = (HostPath){ batch->host_path, strsep(&path, "/"),
                                    .depth = batch->host_path->depth + 1, .traverse_only = true };
                batch->host_path = step;
        }
        batch->host_name = path;
        return tree_check_depth(batch->host_path->depth, error) ?: tree_check_name(strlen(path), error);
}

/* Equal names get the suffixes _1, _2 and so on. A placeholder inode keeps each name taken until all members
 * have theirs. */
static int name_member(Scan *scan, ScanBatch *batch, Inode *placeholder, Error *error) {
        Tree *tree = scan->source->tree;
        char name[LIMIT_NAME + sizeof("_4294967295")];

        (void) snprintf(name, sizeof(name), "%s", batch->host_name);
        for (unsigned i = 1; tree_child(tree, scan->top, name); i++)
                (void) snprintf(name, sizeof(name), "%s_%u", batch->host_name, i);
        if (glob_set_matches(scan->source->settings.exclude, name))
                return 0;

        batch->start = scan->top->inode->directory.n_children;
        batch->end = batch->start + 1;

        int r = tree_add(tree, scan->top, name, placeholder, NULL, error);
        return r >= 0 && array_append(&scan->pending, *batch) < 0 ? error_oom(error) : r;
}

int scan_plan_members(Scan *scan, const HostPath *top, Error *error) {
        const SourceSettings *settings = &scan->source->settings;
        const Inode *root = scan->top->inode;
        Inode placeholder = { .mode = S_IFREG };
        int r = 0;

        for (size_t i = 0; r >= 0 && i < settings->n_members; i++) {
                ScanBatch batch = { .directory = scan->top };

                r = resolve_member(tree_arena(scan->source->tree), top, settings->members[i], &batch, error);
                if (r >= 0)
                        r = name_member(scan, &batch, &placeholder, error);
        }

        for (uint32_t i = 0; i < root->directory.n_children; i++)
                node_remove(root->directory.children[i]);
        return r;
}
