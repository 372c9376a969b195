/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "tree/path.h"

#define SYMLINKS_MAX 40 /* as in Linux */

typedef struct Resolver {
        Tree *tree;
        Node *top;
        PathFlags flags;
        unsigned n_symlinks;
} Resolver;

static int fail_at(const Node *directory, const char *name, int code, const char *problem, Error *error) {
        assert(directory); /* the top, which has none, is a directory and exists */

        _cleanup_free_ char *path = node_path(directory);

        return error_set(error, code, "%s/%s %s", path && directory->parent ? path : "", name, problem);
}

static void place_at(const Resolver *resolver, TreeLocation *place, Node *node) {
        place->directory = node == resolver->top ? NULL : node->parent;
        place->node = node;
        memcpy(place->name, node->name, strlen(node->name) + 1);
}

/* Makes sure that there is a directory in the place. */
static int enter(const Resolver *resolver, TreeLocation *place, Error *error) {
        if (place->node && S_ISDIR(place->node->inode->mode))
                return 0;
        if (place->node)
                return fail_at(place->directory, place->name, -ENOTDIR, "is not a directory", error);
        if (!(resolver->flags & PATH_MAKE_PARENTS))
                return fail_at(place->directory, place->name, -ENOENT, "does not exist", error);

        Inode *inode = tree_new_inode(resolver->tree, S_IFDIR | 0755);
        if (!inode)
                return error_oom(error);

        inode->implicit = true;
        return tree_add(resolver->tree, place->directory, place->name, inode, &place->node, error);
}

/* Goes from the directory in `place` to one of its names. */
static int
step(const Resolver *resolver, TreeLocation *place, const char *name, size_t length, Error *error) {
        int r = tree_check_name(length, error);
        if (r >= 0)
                r = enter(resolver, place, error);
        if (r < 0 || (length == 1 && *name == '.'))
                return r;

        if (length == 2 && memcmp(name, "..", 2) == 0) {
                place_at(resolver, place, place->directory ?: resolver->top);
                return 0;
        }

        *(char *) mempcpy(place->name, name, length) = 0;
        place->directory = place->node;
        place->node = tree_child(resolver->tree, place->directory, place->name);
        return 0;
}

static int
resolve(Resolver *resolver, TreeLocation *place, const char *path, bool follow_last, Error *error) {
        for (path += strspn(path, "/"); *path;) {
                size_t length = strcspn(path, "/");

                int r = step(resolver, place, path, length, error);
                if (r < 0)
                        return r;

                path += length + strspn(path + length, "/");
                bool follow = *path ? resolver->flags & PATH_FOLLOW : follow_last;
                if (!follow || !place->node || !S_ISLNK(place->node->inode->mode))
                        continue;

                if (++resolver->n_symlinks > SYMLINKS_MAX)
                        return fail_at(place->directory, place->name, -ELOOP, "is in a loop of symlinks",
                                       error);

                const char *target = place->node->inode->target;
                place_at(resolver, place, *target == '/' ? resolver->top : place->directory);
                r = resolve(resolver, place, target, true, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int tree_locate(Tree *tree, Node *top, const char *path, PathFlags flags, TreeLocation *ret, Error *error) {
        Resolver resolver = { .tree = tree, .top = top, .flags = flags };

        place_at(&resolver, ret, top);
        return resolve(&resolver, ret, path, flags & PATH_FOLLOW_LAST, error);
}

int tree_lookup(Tree *tree, Node *top, const char *path, PathFlags flags, Node **ret, Error *error) {
        TreeLocation place;

        int r = tree_locate(tree, top, path, flags, &place, error);
        if (r < 0)
                return r;
        if (!place.node)
                return fail_at(place.directory, place.name, -ENOENT, "does not exist", error);

        *ret = place.node;
        return 0;
}

int tree_put(Tree *tree, TreeLocation *place, Inode *inode, Error *error) {
        if (place->node && S_ISDIR(place->node->inode->mode) && S_ISDIR(inode->mode)) {
                inode_copy_metadata(place->node->inode, inode);
                return 0;
        }
        if (!place->directory)
                return error_set(error, -EISDIR, "the root must be a directory");

        return tree_add(tree, place->directory, place->name, inode, &place->node, error);
}

int tree_push_down(Tree *tree, const char *prefix, Error *error) {
        Node *root = tree_root(tree), *fresh = tree_new_top(tree);
        TreeLocation place;

        if (!fresh)
                return error_oom(error);

        Inode *old = TAKE_VALUE(root->inode, fresh->inode);
        int r = tree_locate(tree, root, prefix, PATH_MAKE_PARENTS, &place, error);
        if (r >= 0 && place.directory)
                return tree_add(tree, place.directory, place.name, old, NULL, error);

        root->inode = old;
        return r;
}
