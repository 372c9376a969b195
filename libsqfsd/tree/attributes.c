/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/mode.h"
#include "tree/attributes.h"
#include "tree/manifest-line.h"
#include "tree/xattr.h"

typedef struct OverrideWalk {
        const AttributeEdits *edits;
        Tree *tree;
        int64_t newest;
        ARRAY(Xattr) added;
        Arena texts; /* of those */
} OverrideWalk;

static void override_walk_done(OverrideWalk *walk) {
        array_done(&walk->added);
        arena_done(&walk->texts);
}

static void set_attributes(Inode *inode, const DirectoryAttributes *attributes) {
        inode->mode = mode_change_apply(attributes->mode, inode->mode);
        if (attributes->uid >= 0)
                inode->uid = attributes->uid;
        if (attributes->gid >= 0)
                inode->gid = attributes->gid;
        if (attributes->mtime >= 0)
                inode->mtime = attributes->mtime;
}

static int describe_implicit(Node *node, void *userdata, _unused_ Error *error) {
        const AttributeEdits *edits = userdata;

        if (node->inode->implicit && edits->newest.implicit)
                node->inode->mtime = MTIME_NEWEST;
        if (node->inode->implicit)
                set_attributes(node->inode, &edits->implicit);
        return 0;
}

int attributes_apply_defaults(const AttributeEdits *edits, Tree *tree, Error *error) {
        const DirectoryAttributes *implicit = &edits->implicit;
        int r = 0;

        if (edits->newest.implicit || implicit->mode || implicit->uid >= 0 || implicit->gid >= 0 ||
            implicit->mtime >= 0)
                r = tree_walk(tree_root(tree), describe_implicit, (void *) edits, error);

        set_attributes(tree_root(tree)->inode, &edits->root);
        return r;
}

static int find_newest(Node *node, void *userdata, _unused_ Error *error) {
        OverrideWalk *walk = userdata;

        walk->newest = MAX(walk->newest, node->inode->mtime);
        return 0;
}

static int override_inode(Node *node, void *userdata, Error *error) {
        const OverrideWalk *walk = userdata;
        const AttributeEdits *edits = walk->edits;
        Inode *inode = node->inode;
        int r = 0;

        if (TAKE_VALUE(inode->overridden, true))
                return 0;

        inode->mode = mode_change_apply(S_ISDIR(inode->mode) ? edits->directory_mode : edits->file_mode,
                                        inode->mode);
        if (inode->mtime == MTIME_NEWEST || edits->newest.all || (edits->newest.root && !node->parent))
                inode->mtime = walk->newest;
        if (__builtin_add_overflow(inode->uid, edits->id_offset, &inode->uid) ||
            __builtin_add_overflow(inode->gid, edits->id_offset, &inode->gid))
                r = error_set(error, -ERANGE, "with the offset, its owner is past the limit of 32 bits");

        for (size_t i = 0; r >= 0 && i < walk->added.n; i++)
                r = tree_add_xattr(walk->tree, inode, &walk->added.items[i], error);
        return r < 0 ? node_error_prefix(node, r, error) : 0;
}

static int parse_added_xattr(OverrideWalk *walk, const char *definition, Error *error) {
        char *text = arena_copy(&walk->texts, definition, strlen(definition));
        Xattr xattr;

        int r = text ? manifest_parse_xattr(text, &xattr, error) : error_oom(error);
        if (r < 0)
                return error_prefix(error, r, "cannot add '%s'", definition);
        return array_append(&walk->added, xattr) < 0 ? error_oom(error) : 0;
}

int attributes_apply_overrides(const AttributeEdits *edits, Tree *tree, Error *error) {
        _cleanup_(override_walk_done) OverrideWalk walk = { .edits = edits, .tree = tree };
        bool needs_newest =
                edits->newest.implicit || edits->newest.untimed || edits->newest.root || edits->newest.all;

        if (!needs_newest && !edits->file_mode && !edits->directory_mode && edits->id_offset == 0 &&
            edits->n_added_xattrs == 0)
                return 0;

        int r = needs_newest ? tree_walk(tree_root(tree), find_newest, &walk, error) : 0;
        for (size_t i = 0; r >= 0 && i < edits->n_added_xattrs; i++)
                r = parse_added_xattr(&walk, edits->added_xattrs[i], error);
        return r < 0 ? r : tree_walk(tree_root(tree), override_inode, &walk, error);
}
