/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/resolve.h"
#include "tree/path.h"

/* What resolve_path() moves through the tree. */
typedef struct TreeCursor {
        Tree *tree;
        Node *top;
        ParentMaker make_parent; /* NULL if a missing one is an error */
        void *userdata;
        TreeLocation *at;
} TreeCursor;

static int fail_at(const Node *directory, const char *name, int code, const char *problem, Error *error) {
        assert(directory); /* only the top has none, and the top is always a directory */

        _cleanup_free_ char *path = node_path(directory);

        return error_set(error, code, "%s/%s %s", path && directory->parent ? path : "", name, problem);
}

static void move_to(const TreeCursor *cursor, Node *node) {
        cursor->at->directory = node == cursor->top ? NULL : node->parent;
        cursor->at->node = node;
        memcpy(cursor->at->name, node->name, strlen(node->name) + 1);
}

static int make_implicit_parent(TreeLocation *at, void *tree, Error *error) {
        Inode *inode = tree_new_inode(tree, S_IFDIR | 0755);
        if (!inode)
                return error_oom(error);

        inode->implicit = true;
        return tree_add(tree, at->directory, at->name, inode, &at->node, error);
}

/* Makes a missing one, if that was asked for. */
static int require_directory(void *userdata, Error *error) {
        const TreeCursor *cursor = userdata;
        TreeLocation *at = cursor->at;

        if (at->node && S_ISDIR(at->node->inode->mode))
                return 0;
        if (at->node)
                return fail_at(at->directory, at->name, -ENOTDIR, "is not a directory", error);
        if (!cursor->make_parent)
                return fail_at(at->directory, at->name, -ENOENT, "does not exist", error);
        return cursor->make_parent(at, cursor->userdata, error);
}

/* A missing name is no error yet: it may be the last, which the caller is about to create. */
static int go_down(void *userdata, const char *name, size_t length, Error *error) {
        const TreeCursor *cursor = userdata;
        TreeLocation *at = cursor->at;

        int r = tree_check_name(length, error);
        if (r >= 0)
                r = require_directory(userdata, error);
        if (r < 0)
                return r;

        *(char *) mempcpy(at->name, name, length) = 0;
        at->directory = at->node;
        at->node = tree_child(cursor->tree, at->directory, at->name);
        return 0;
}

static int go_up(void *userdata, _unused_ Error *error) {
        const TreeCursor *cursor = userdata;

        move_to(cursor, cursor->at->directory ?: cursor->top);
        return 0;
}

static void go_to_root(void *userdata) {
        const TreeCursor *cursor = userdata;

        move_to(cursor, cursor->top);
}

static int read_link(void *userdata, const char **ret_target, _unused_ Error *error) {
        const Node *node = ((const TreeCursor *) userdata)->at->node;

        if (!node || !S_ISLNK(node->inode->mode))
                return 0;

        *ret_target = node->inode->target;
        return 1;
}

static int too_many_links(void *userdata, Error *error) {
        const TreeLocation *at = ((const TreeCursor *) userdata)->at;

        return fail_at(at->directory, at->name, -ELOOP, "is in a loop of symlinks", error);
}

static int locate(TreeCursor *cursor, const char *path, PathFlags flags, Error *error) {
        static const ResolveOperations operations = {
                require_directory, go_down, go_up, go_to_root, read_link, too_many_links,
        };
        ResolveFlags follow = (flags & PATH_FOLLOW ? RESOLVE_FOLLOW : 0) |
                              (flags & PATH_FOLLOW_LAST ? RESOLVE_FOLLOW_LAST : 0);

        return resolve_path(&operations, cursor, path, follow, error);
}

int tree_locate(Tree *tree, Node *top, const char *path, PathFlags flags, TreeLocation *ret, Error *error) {
        TreeCursor cursor = { tree, top, flags & PATH_MAKE_PARENTS ? make_implicit_parent : NULL, tree,
                              ret };

        return locate(&cursor, path, flags, error);
}

int tree_locate_making(Tree *tree,
                       const char *path,
                       PathFlags flags,
                       ParentMaker make_parent,
                       void *userdata,
                       TreeLocation *ret,
                       Error *error) {
        TreeCursor cursor = { tree, tree_root(tree), make_parent, userdata, ret };

        return locate(&cursor, path, flags, error);
}

int tree_lookup(Tree *tree, Node *top, const char *path, PathFlags flags, Node **ret, Error *error) {
        TreeLocation location;

        int r = tree_locate(tree, top, path, flags, &location, error);
        if (r < 0)
                return r;
        if (!location.node)
                return fail_at(location.directory, location.name, -ENOENT, "does not exist", error);

        *ret = location.node;
        return 0;
}

int tree_put(Tree *tree, TreeLocation *location, Inode *inode, Error *error) {
        if (location->node && S_ISDIR(location->node->inode->mode) && S_ISDIR(inode->mode)) {
                inode_copy_metadata(location->node->inode, inode);
                return 0;
        }
        if (!location->directory)
                return error_set(error, -EISDIR, "the root must be a directory");

        return tree_add(tree, location->directory, location->name, inode, &location->node, error);
}

int tree_push_down(Tree *tree, const char *prefix, Error *error) {
        Node *root = tree_root(tree), *fresh = tree_new_top(tree);
        TreeLocation location;

        if (!fresh)
                return error_oom(error);

        Inode *old = TAKE_VALUE(root->inode, fresh->inode);
        int r = tree_locate(tree, root, prefix, PATH_MAKE_PARENTS, &location, error);
        if (r >= 0 && location.directory)
                return tree_add(tree, location.directory, location.name, old, NULL, error);

        root->inode = old;
        return r;
}
