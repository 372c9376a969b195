/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lays a layer over the tree. The layer is first read into a subtree of its own. As in overlayfs, "upper" is
 * a node of the layer and "lower" one of the tree. Two walks follow: one removes what the layer's whiteouts
 * hide, and the other moves its entries in, merging directories.
 *
 * Layers mark what they delete in one of two ways. A container's tar has ".wh.NAME", and ".wh..wh..opq" in
 * an opaque directory, which hides all that the tree has there. The upper directory of overlayfs has a
 * character device 0:0, and an "overlay.opaque" attribute. Neither kind of marker gets into the tree. */

#include <string.h>

#include "edit/overlay.h"
#include "edit/whiteout.h"
#include "tree/xattr.h"

typedef struct LayerMerge {
        Tree *tree;
        Report *report;
} LayerMerge;

static const Xattr *find_marker(const Inode *inode, const char *marker) {
        for (uint32_t i = 0; inode->xattrs && i < inode->xattrs->n; i++) {
                const char *name = xattr_overlay_marker(inode->xattrs->items[i].name);

                if (name && strcmp(name, marker) == 0)
                        return &inode->xattrs->items[i];
        }
        return NULL;
}

static int strip_markers(Tree *tree, Inode *inode, Error *error) {
        _cleanup_array_ ARRAY(Xattr) kept = {};

        if (!inode->xattrs)
                return 0;

        for (uint32_t i = 0; i < inode->xattrs->n; i++)
                if (!xattr_overlay_marker(inode->xattrs->items[i].name) &&
                    array_append(&kept, inode->xattrs->items[i]) < 0)
                        return error_oom(error);
        return tree_intern_xattrs(tree, kept.items, kept.n, &inode->xattrs, error);
}

static bool is_opaque(const Tree *tree, const Node *directory) {
        const Xattr *marker = find_marker(directory->inode, "opaque");

        return (marker && marker->size == 1 && marker->value[0] == 'y') ||
               tree_child(tree, directory, OPAQUE_MARKER);
}

/* The name that a layer's entry deletes, or NULL if it is no whiteout. */
static const char *whiteout_target(const Node *node) {
        const Inode *inode = node->inode;

        if (S_ISCHR(inode->mode) && inode->device.major == 0 && inode->device.minor == 0)
                return node->name;
        if (S_ISREG(inode->mode) && inode->file.size == 0 && find_marker(inode, "whiteout"))
                return node->name;
        return after_prefix(node->name, WHITEOUT_PREFIX);
}

/* The directory that one of a layer's directories will be merged into, or NULL if there is none yet. */
static int find_lower(Tree *tree, const Node *upper, const Node *lower_parent, Node **ret, Error *error) {
        Node *node = tree_child(tree, lower_parent, upper->name);

        if (node && S_ISLNK(node->inode->mode) && !is_opaque(tree, upper)) {
                _cleanup_free_ char *path = node_path(node);

                if (!path)
                        return error_oom(error);
                if (tree_lookup(tree, tree_root(tree), path, PATH_FOLLOW | PATH_FOLLOW_LAST, &node, NULL) <
                    0)
                        node = NULL;
        }
        *ret = node && S_ISDIR(node->inode->mode) ? node : NULL;
        return 0;
}

/* All whiteouts are applied before any entry is added. Through a symlink, two of the layer's directories can
 * lead to the same one in the tree, and a whiteout in one must not hide what the other adds. For the same
 * reason `lower` itself may be removed halfway through. */
static int apply_whiteouts(Tree *tree, const Node *upper, Node *lower, Error *error) {
        bool opaque = is_opaque(tree, upper);
        int r = 0;

        for (uint32_t i = 0; opaque && i < lower->inode->directory.n_children; i++)
                node_remove(lower->inode->directory.children[i]);

        for (uint32_t i = 0; i < upper->inode->directory.n_children; i++) {
                const Node *child = upper->inode->directory.children[i];
                const char *name = child->inode ? whiteout_target(child) : NULL;
                Node *hidden = name ? tree_child(tree, lower, name) : NULL;

                if (hidden)
                        node_remove(hidden);
        }

        for (uint32_t i = 0; r >= 0 && lower->inode && i < upper->inode->directory.n_children; i++) {
                const Node *child = upper->inode->directory.children[i];
                Node *below = NULL;

                if (child->inode && S_ISDIR(child->inode->mode) && !whiteout_target(child))
                        r = find_lower(tree, child, lower, &below, error);
                if (below)
                        r = apply_whiteouts(tree, child, below, error);
        }
        return r;
}

TreeLocation overlay_place(const Tree *tree, Node *directory, const char *name) {
        TreeLocation place = { .directory = directory, .node = tree_child(tree, directory, name) };

        memcpy(place.name, name, strlen(name) + 1);
        return place;
}

int overlay_locate_directory(Tree *tree, Node *parent, const char *name, TreeLocation *ret, Error *error) {
        TreeLocation target;

        *ret = overlay_place(tree, parent, name);
        if (!ret->node || !S_ISLNK(ret->node->inode->mode))
                return 0;

        _cleanup_free_ char *path = node_path(ret->node);
        int r = path ? tree_locate(tree, tree_root(tree), path,
                                   PATH_FOLLOW | PATH_FOLLOW_LAST | PATH_MAKE_PARENTS, &target, NULL)
                     : -ENOMEM;
        if (r == -ENOMEM)
                return error_oom(error);

        if (r >= 0 && (!target.node || S_ISDIR(target.node->inode->mode)))
                *ret = target;
        return 0;
}

/* Unless `replaces` is set, the layer has this directory only to hold other entries, and the image's
 * metadata stays. An implicit directory, which an earlier edit made for a path, has none worth keeping. */
static int
merge_metadata(const LayerMerge *merge, const Node *upper, bool replaces, Node *lower, Error *error) {
        const Inode *from = upper->inode, *to = lower->inode;

        if (replaces || to->implicit)
                inode_copy_metadata(lower->inode, from);
        else if (!from->implicit && upper->parent &&
                 (from->mode != to->mode || from->uid != to->uid || from->gid != to->gid)) {
                _cleanup_free_ char *path = node_path(lower);

                if (!path)
                        return error_oom(error);
                report_note(
                        merge->report, "directory-kept",
                        "directories keep the image's owner and mode, not the overlay's; --manifest changes them",
                        path);
        }
        return 0;
}

static int merge_entry(const LayerMerge *merge, Node *upper, Node *lower_parent, Error *error);

static int merge_directory(const LayerMerge *merge, Node *upper, Node *lower, bool replaces, Error *error) {
        const Inode *directory = lower->inode;
        int r;

        r = strip_markers(merge->tree, upper->inode, error);
        if (r >= 0)
                r = merge_metadata(merge, upper, replaces, lower, error);
        if (r < 0)
                return r;

        for (uint32_t i = 0; i < upper->inode->directory.n_children; i++) {
                Node *child = upper->inode->directory.children[i];

                if (!child->inode || whiteout_target(child))
                        continue;
                if (lower->inode != directory)
                        return node_error_prefix(
                                upper,
                                error_set(
                                        error, -ELOOP,
                                        "the layer replaces this directory through a symlink while it fills it"),
                                error);

                r = merge_entry(merge, child, lower, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int merge_entry(const LayerMerge *merge, Node *upper, Node *lower_parent, Error *error) {
        Tree *tree = merge->tree;
        TreeLocation place = overlay_place(tree, lower_parent, upper->name);
        int r;

        if (find_marker(upper->inode, "redirect") || find_marker(upper->inode, "metacopy"))
                return node_error_prefix(
                        upper,
                        error_set(
                                error, -EOPNOTSUPP,
                                "its content was left in the lower layer; mount the overlay with redirect_dir=off,metacopy=off"),
                        error);

        if (!S_ISDIR(upper->inode->mode)) {
                r = strip_markers(tree, upper->inode, error);
                return r < 0 ? r : tree_put(tree, &place, upper->inode, error);
        }

        const Node *same_name = place.node;
        bool opaque = is_opaque(tree, upper);
        if (!opaque && (r = overlay_locate_directory(tree, lower_parent, upper->name, &place, error)) < 0)
                return r;

        if (place.node && S_ISDIR(place.node->inode->mode)) {
                /* A directory that is empty or opaque is in the layer for its own sake. */
                bool named = place.node == same_name && !upper->inode->implicit &&
                             (opaque || node_is_empty(upper));

                return merge_directory(merge, upper, place.node, named, error);
        }

        Inode *inode = tree_new_inode(tree, S_IFDIR);
        if (!inode)
                return error_oom(error);

        r = tree_put(tree, &place, inode, error);
        return r < 0 ? r : merge_directory(merge, upper, place.node, true, error);
}

int overlay_add_layer(Source *source, Tree *tree, int fd, const char *name, Report *report, Error *error) {
        Node *top = tree_new_top(tree);
        struct stat status;
        int r;

        if (!top)
                return error_oom(error);
        if (fstat(fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);

        r = S_ISDIR(status.st_mode) ? source_add_directory(source, top, fd, name, error)
                                    : source_add_tar(source, top, fd, name, error);
        if (r < 0)
                return r;

        r = apply_whiteouts(tree, top, tree_root(tree), error);
        if (r >= 0)
                r = merge_directory(&(LayerMerge){ tree, report }, top, tree_root(tree), false, error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

int overlay_remove(Tree *tree, char *const *paths, size_t n_paths, Error *error) {
        _cleanup_array_ ARRAY(Node *) nodes = {};

        for (size_t i = 0; i < n_paths; i++) {
                Node *node;

                int r = tree_lookup(tree, tree_root(tree), paths[i], PATH_FOLLOW, &node, error);
                if (r < 0)
                        return error_prefix(error, r, "cannot remove %s", paths[i]);
                if (!node->parent)
                        return error_set(error, -EINVAL, "cannot remove '%s': it is the image's root",
                                         paths[i]);
                if (array_append(&nodes, node) < 0)
                        return error_oom(error);
        }

        for (size_t i = 0; i < nodes.n; i++)
                node_remove(nodes.items[i]);
        return 0;
}
