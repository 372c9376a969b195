/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies a host's file or directory into the tree. Unlike a layer, it brings content but no owners: an entry
 * that replaces one of its type keeps that one's owner, mode and xattrs, and any other belongs to root. */

#include <stdio.h>
#include <string.h>

#include "edit/overlay.h"
#include "source/single-file.h"

#define REMOVE_FIRST "--remove it in an earlier repack"

void put_state_done(PutState *state) {
        array_done(&state->entries);
        hashmap_done(&state->copies);
}

static int put_inode(PutState *state, TreeLocation *place, Inode *inode, Error *error) {
        int r = tree_put(state->tree, place, inode, error);
        if (r < 0)
                return r;

        return array_append(&state->entries, (PutEntry){ place->node, place->node->inode }) < 0
                       ? error_oom(error)
                       : 0;
}

/* A host's hard links stay linked only where they end up with the same metadata. */
static Inode *copy_with_metadata(PutState *state, const Inode *from, const Inode *like) {
        Inode *copy;

        for (size_t cursor = 0;
             (copy = VALUE_TO_PTR(hashmap_next(&state->copies, PTR_TO_VALUE(from), &cursor)));)
                if (copy->mode == like->mode && copy->uid == like->uid && copy->gid == like->gid &&
                    copy->xattrs == like->xattrs)
                        return copy;

        copy = tree_new_inode(state->tree, from->mode);
        if (!copy || hashmap_add(&state->copies, PTR_TO_VALUE(from), PTR_TO_VALUE(copy)) < 0)
                return NULL;

        *copy = *from;
        inode_copy_metadata(copy, like);
        copy->mtime = from->mtime;
        return copy;
}

/* Puts anything but a directory. */
static int put_leaf(PutState *state, TreeLocation *place, const Inode *from, Error *error) {
        const Inode *old = place->node ? place->node->inode : NULL;

        if (old && S_ISDIR(old->mode))
                return node_error_prefix(
                        place->node,
                        error_set(error, -EISDIR,
                                  "a directory is there; name a path inside it, or " REMOVE_FIRST),
                        error);

        bool inherits = old && (old->mode & S_IFMT) == (from->mode & S_IFMT);
        Inode *inode = copy_with_metadata(state, from, inherits ? old : &(Inode){ .mode = from->mode });
        return inode ? put_inode(state, place, inode, error) : error_oom(error);
}

static int put_directory(PutState *state, TreeLocation *place, const Inode *from, Error *error) {
        Tree *tree = state->tree;
        int r = 0;

        if (!place->node || place->node->inode->implicit) {
                Inode *inode = tree_new_inode(tree, from->mode);

                if (!inode)
                        return error_oom(error);
                inode->mtime = from->mtime;
                r = put_inode(state, place, inode, error);
        } else if (!S_ISDIR(place->node->inode->mode))
                return node_error_prefix(
                        place->node,
                        error_set(error, -ENOTDIR, "what is there is no directory; " REMOVE_FIRST), error);

        for (uint32_t i = 0; r >= 0 && i < from->directory.n_children; i++) {
                const Node *child = from->directory.children[i];
                TreeLocation below;

                if (!child->inode)
                        continue;
                if (S_ISDIR(child->inode->mode)) {
                        r = overlay_locate_directory(tree, place->node, child->name, &below, error);
                        if (r >= 0)
                                r = put_directory(state, &below, child->inode, error);
                } else {
                        below = overlay_place(tree, place->node, child->name);
                        r = put_leaf(state, &below, child->inode, error);
                }
        }
        return r;
}

static int put_host_directory(PutState *state, int fd, const char *name, const char *path, Error *error) {
        Tree *tree = state->tree;
        Node *top = tree_new_top(tree);
        TreeLocation place;
        int r;

        r = top ? source_add_directory(state->source, top, fd, name, error) : error_oom(error);
        if (r >= 0)
                r = tree_locate(tree, tree_root(tree), path,
                                PATH_FOLLOW | PATH_FOLLOW_LAST | PATH_MAKE_PARENTS, &place, error);
        return r < 0 ? r : put_directory(state, &place, top->inode, error);
}

/* A symlink at the end is replaced, so that /bin/sh does not overwrite busybox. But one that leads to a
 * directory counts as that directory. A path that ends in a slash gets the host's name added. */
static int locate_file(Tree *tree, const char *name, const char *path, TreeLocation *ret, Error *error) {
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

static int put_host_file(PutState *state,
                         int fd,
                         const char *name,
                         const struct stat *status,
                         const char *path,
                         Error *error) {
        Inode *inode;
        TreeLocation place;
        int r;

        r = locate_file(state->tree, name, path, &place, error);
        if (r >= 0)
                r = source_add_file(state->source, fd, name, status, &inode, error);
        return r < 0 ? r : put_leaf(state, &place, inode, error);
}

int overlay_put(PutState *state, int fd, const char *name, const char *path, Error *error) {
        struct stat status;
        int r;

        if (fstat(fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);

        r = S_ISDIR(status.st_mode) ? put_host_directory(state, fd, name, path, error)
                                    : put_host_file(state, fd, name, &status, path, error);
        return r < 0 ? error_prefix(error, r, "cannot put %s at %s", name, path) : 0;
}

/* A node below a directory that was removed or replaced still has its inode, and its parent. */
static bool is_reachable(const Tree *tree, const Node *node) {
        for (; node->parent; node = node->parent) {
                const Inode *directory = node->parent->inode;

                if (!directory || !S_ISDIR(directory->mode) ||
                    tree_child(tree, node->parent, node->name) != node)
                        return false;
        }
        return true;
}

int put_warn_of_undone(const PutState *state, Report *report, Error *error) {
        int r = 0;

        for (size_t i = 0; r >= 0 && i < state->entries.n; i++) {
                const PutEntry *entry = &state->entries.items[i];

                if (entry->node->inode != entry->inode || !is_reachable(state->tree, entry->node))
                        r = node_warn(
                                entry->node, report, "put-undone",
                                "a later edit undoes a --put; the order is --put, --remove, --overlay, --layer, --manifest",
                                error);
        }
        return r;
}
