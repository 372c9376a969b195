/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <stdio.h>
#include <string.h>

#include "source/overlay-file.h"
#include "source/overlay.h"

/* Makes a host's inode the image's: like the entry of its type that it replaces, or else root's. */
static int put_leaf(Tree *tree, Place *place, Inode *inode, Error *error) {
        const Inode *old = place->node ? place->node->inode : NULL;

        if (old && S_ISDIR(old->mode))
                return node_error_prefix(
                        place->node,
                        error_set(error, -EISDIR,
                                  "a directory is there; name a path inside it, or --remove it"),
                        error);

        bool inherits = old && (old->mode & S_IFMT) == (inode->mode & S_IFMT);
        inode->mode = inherits ? old->mode : inode->mode;
        inode->uid = inherits ? old->uid : 0;
        inode->gid = inherits ? old->gid : 0;
        inode->xattrs = inherits ? old->xattrs : NULL;
        return tree_put(tree, place, inode, error);
}

static int put_directory(Tree *tree, Place *place, const Inode *from, Error *error) {
        int r = 0;

        if (!place->node) {
                Inode *inode = tree_new_inode(tree, from->mode);

                if (!inode)
                        return error_oom(error);
                inode->mtime = from->mtime;
                r = tree_put(tree, place, inode, error);
        } else if (!S_ISDIR(place->node->inode->mode))
                return node_error_prefix(
                        place->node,
                        error_set(error, -ENOTDIR, "what is there is no directory; --remove it"), error);

        for (uint32_t i = 0; r >= 0 && i < from->directory.n_children; i++) {
                const Node *child = from->directory.children[i];
                Place below;

                if (!child->inode)
                        continue;
                if (S_ISDIR(child->inode->mode)) {
                        r = overlay_locate_directory(tree, place->node, child->name, &below, error);
                        if (r >= 0)
                                r = put_directory(tree, &below, child->inode, error);
                } else {
                        below = overlay_place(tree, place->node, child->name);
                        r = put_leaf(tree, &below, child->inode, error);
                }
        }
        return r;
}

static int
put_host_directory(Source *source, Tree *tree, int fd, const char *name, const char *path, Error *error) {
        Node *top = tree_new_top(tree);
        Place place;
        int r;

        r = top ? source_add_directory(source, top, fd, name, error) : error_oom(error);
        if (r >= 0)
                r = tree_locate(tree, tree_root(tree), path,
                                PATH_FOLLOW | PATH_FOLLOW_LAST | PATH_MAKE_PARENTS, &place, error);
        return r < 0 ? r : put_directory(tree, &place, top->inode, error);
}

/* A symlink at the end is replaced, so that /bin/sh does not overwrite busybox. But one that leads to a
 * directory counts as that directory. A path that ends in a slash gets the host's name added. */
static int locate_file(Tree *tree, const char *name, const char *path, Place *ret, Error *error) {
        _cleanup_free_ char *joined = NULL;
        Node *target;

        if (*path && path[strlen(path) - 1] == '/') {
                if (asprintf(&joined, "%s%s", path, basename(name)) < 0) {
                        joined = NULL;
                        return error_oom(error);
                }
                path = joined;
        }

        PathFlags flags = PATH_FOLLOW | PATH_FOLLOW_LAST;
        if (tree_lookup(tree, tree_root(tree), path, flags, &target, NULL) < 0 ||
            !S_ISDIR(target->inode->mode))
                flags = PATH_FOLLOW | PATH_MAKE_PARENTS;
        return tree_locate(tree, tree_root(tree), path, flags, ret, error);
}

static int put_host_file(Source *source,
                         Tree *tree,
                         int fd,
                         const char *name,
                         const struct stat *status,
                         const char *path,
                         Error *error) {
        Inode *inode;
        Place place;
        int r;

        r = locate_file(tree, name, path, &place, error);
        if (r >= 0)
                r = source_add_file(source, fd, name, status, &inode, error);
        return r < 0 ? r : put_leaf(tree, &place, inode, error);
}

int overlay_put(Source *source, Tree *tree, int fd, const char *name, const char *path, Error *error) {
        struct stat status;
        int r;

        if (fstat(fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);

        r = S_ISDIR(status.st_mode) ? put_host_directory(source, tree, fd, name, path, error)
                                    : put_host_file(source, tree, fd, name, &status, path, error);
        return r < 0 ? error_prefix(error, r, "cannot put %s at %s", name, path) : 0;
}
