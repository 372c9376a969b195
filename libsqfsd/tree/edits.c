/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tree/edits.h"
#include "tree/path.h"

typedef struct EditWalk {
        const TreeEdits *edits;
        Tree *tree;
} EditWalk;

static int edit_inode(Node *node, void *userdata, Error *error) {
        const EditWalk *walk = userdata;
        const TreeEdits *edits = walk->edits;
        Inode *inode = node->inode;

        if (edits->uid >= 0)
                inode->uid = edits->uid;
        if (edits->gid >= 0)
                inode->gid = edits->gid;
        if (edits->mtime >= 0)
                inode->mtime = edits->mtime;
        else if (edits->latest_mtime >= 0)
                inode->mtime = MIN(inode->mtime, edits->latest_mtime);

        return tree_filter_xattrs(walk->tree, inode, &edits->xattrs, error);
}

static int64_t time_for_untimed(const TreeEdits *edits) {
        if (edits->mtime >= 0)
                return edits->mtime;
        return edits->attributes.newest.untimed ? MTIME_NEWEST : MAX(edits->latest_mtime, 0);
}

static int apply_manifests(const TreeEdits *edits, Tree *tree, Error *error) {
        const ManifestRules rules = {
                .mtime = time_for_untimed(edits),
                .yields = edits->manifests_yield,
        };
        int r = 0;

        for (size_t i = 0; r >= 0 && i < edits->manifests.n; i++)
                r = manifest_apply(edits->manifests.items[i], tree, &rules, error);

        if (r >= 0 && edits->manifests_yield) {
                TreeEdits again = *edits;

                again.xattrs = (XattrFilter){};
                r = tree_walk(tree_root(tree), edit_inode, &(EditWalk){ &again, tree }, error);
        }

        /* What a manifest has made needs a label too, unless the manifest gave it one. */
        return r >= 0 && edits->labeler ? labeler_apply(edits->labeler, tree, false, error) : r;
}

int tree_edits_complete(TreeEdits *edits, Tree *tree, Error *error) {
        int r = edits->prefix ? tree_push_down(tree, edits->prefix, error) : 0;
        if (r < 0)
                return error_prefix(error, r, "--prefix %s", edits->prefix);

        r = pseudo_set_apply(&edits->pseudo, tree, time_for_untimed(edits), error);
        return r < 0 ? r : attributes_apply_defaults(&edits->attributes, tree, error);
}

int tree_edits_override(TreeEdits *edits, Tree *tree, Error *error) {
        pseudo_set_remember(&edits->pseudo);

        int r = tree_walk(tree_root(tree), edit_inode, &(EditWalk){ edits, tree }, error);
        if (r >= 0 && edits->labeler)
                r = labeler_apply(edits->labeler, tree, true, error);
        if (r >= 0 && edits->manifests.n > 0)
                r = apply_manifests(edits, tree, error);
        if (r >= 0)
                r = attributes_apply_overrides(&edits->attributes, tree, error);
        return r < 0 ? r : pseudo_set_finish(&edits->pseudo, tree, error);
}

void tree_edits_done(TreeEdits *edits) {
        for (size_t i = 0; i < edits->manifests.n; i++)
                manifest_free(edits->manifests.items[i]);
        array_done(&edits->manifests);
        pseudo_set_done(&edits->pseudo);
        labeler_free(edits->labeler);
        xattr_filter_done(&edits->xattrs);
        *edits = TREE_EDITS_NONE;
}
