/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/glob.h"
#include "compat/ng/subtree.h"

static int find_top(Subtree *subtree, Error *error) {
        _cleanup_free_ char *names = strdup(subtree->path);
        if (!names)
                return error_oom(error);

        subtree->top = *image_root(subtree->image);
        for (char *rest = *names ? names : NULL; rest;) {
                const ImageInode directory = subtree->top;

                int r = image_find(subtree->image, &directory, strsep(&rest, "/"), &subtree->top, error);
                if (r <= 0)
                        return r < 0 ? r : error_set(error, -ENOENT, "no such file or directory");
        }
        return 0;
}

static bool has_skipped_type(const Subtree *subtree, const ImageInode *inode) {
        return subtree->skipped_types & (1U << inode->type);
}

static int find_occupied(Subtree *subtree, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        unsigned n_occupied = 0; /* of the directories that the walk is in, from the top down */
        const WalkEntry *entry;

        int r = image_walk_new(subtree->image, &subtree->top, subtree->path, &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0)
                if (entry->inode.type != INODE_DIRECTORY) {
                        if (!has_skipped_type(subtree, &entry->inode))
                                n_occupied = entry->depth;
                } else if (!entry->leaving)
                        n_occupied = MIN(n_occupied, entry->depth);
                else if (n_occupied > entry->depth &&
                         hashmap_add(&subtree->occupied, entry->inode.reference, true) < 0)
                        return error_oom(error);
        return r;
}

int subtree_open(Subtree *subtree, const char *path, Error *error) {
        subtree->path = strdup(path);
        if (!subtree->path)
                return error_oom(error);
        if (!path_normalize(subtree->path))
                return error_set(error, -EINVAL, "%s: the path has '..'", path);

        const char *slash = strrchr(subtree->path, '/');
        subtree->name = slash ? slash + 1 : subtree->path;

        int r = find_top(subtree, error);
        if (r < 0)
                return image_prefix_path(error, r, subtree->path);
        return subtree->skip_empty ? find_occupied(subtree, error) : 0;
}

void subtree_done(Subtree *subtree) {
        free(subtree->path);
        hashmap_done(&subtree->occupied);
}

static bool is_kept(const Subtree *subtree, const ImageInode *inode) {
        if (inode->type != INODE_DIRECTORY)
                return !has_skipped_type(subtree, inode);
        return !subtree->skip_empty || hashmap_get(&subtree->occupied, inode->reference);
}

int subtree_visit(
        const Subtree *subtree, bool recursive, SubtreeVisitor visit, void *userdata, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        int r = image_walk_new(subtree->image, &subtree->top, subtree->path, &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                bool is_directory = entry->inode.type == INODE_DIRECTORY;

                if (entry->leaving || (entry->depth == 0 && is_directory))
                        continue;
                if (entry->depth == 0 || is_kept(subtree, &entry->inode))
                        r = visit(subtree, entry, userdata, error);
                if (r < 0)
                        return image_prefix_path(error, r, entry->path);
                if (is_directory && !recursive)
                        image_walk_skip(walk);
        }
        return r;
}
