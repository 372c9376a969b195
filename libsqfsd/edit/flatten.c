/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Members apply one by one, as if each were extracted in a chroot: a path follows the tree's symlinks but
 * for its last name, a directory that meets a directory passes on its metadata, and anything else replaces
 * what was there.
 *
 * ".wh.NAME" deletes NAME, and ".wh..wh..opq" all that its directory holds. Wherever they stand in their
 * tar, they hide only what lower layers made. So each node that the current layer has put, and each
 * directory above one, is noted as "upper", and survives.
 *
 * Members that are excluded go into a separate tree, since a hard link that is not excluded may name one. So
 * does the bookkeeping of AUFS, which has the targets of hard links in ".wh..wh.plnk". */

#include <string.h>

#include "edit/flatten.h"
#include "edit/whiteout.h"
#include "source/internal.h"
#include "tree/path.h"

typedef struct Flattening {
        Tree *tree;
        const SourceSettings *settings;
        Node *excluded; /* the top of the separate tree */

        /* Sets of nodes, for the current layer. */
        Hashmap upper;
        Hashmap cleared; /* directories that hold only upper nodes */
} Flattening;

static void forget_layer(Flattening *flattening) {
        hashmap_done(&flattening->upper);
        hashmap_done(&flattening->cleared);
}

static bool set_has(const Hashmap *set, const Node *node) {
        return hashmap_get(set, PTR_TO_VALUE(node));
}

static Node *top_for(const Flattening *flattening, const char *path) {
        bool left_out = after_prefix(path, AUFS_PREFIX) ||
                        (*path && glob_set_covers(flattening->settings->exclude, path));

        return left_out ? flattening->excluded : tree_root(flattening->tree);
}

static int hide_lower(Flattening *flattening, Node *node);

static int hide_lower_children(Flattening *flattening, const Node *directory) {
        if (!S_ISDIR(directory->inode->mode) || set_has(&flattening->cleared, directory))
                return 0;

        int r = hashmap_add(&flattening->cleared, PTR_TO_VALUE(directory), true);
        for (uint32_t i = 0; r >= 0 && i < directory->inode->directory.n_children; i++)
                r = hide_lower(flattening, directory->inode->directory.children[i]);
        return r;
}

static int hide_lower(Flattening *flattening, Node *node) {
        if (node->inode && set_has(&flattening->upper, node))
                return hide_lower_children(flattening, node);

        node_remove(node);
        return 0;
}

/* `name` is the last name of `path`, which is changed to the path of what is hidden. */
static int apply_whiteout(Flattening *flattening, char *path, char *name, Error *error) {
        bool opaque = strcmp(name, OPAQUE_MARKER) == 0;
        const char *hidden = name + strlen(WHITEOUT_PREFIX);
        Node *node;

        if (!opaque && (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0))
                return error_set(error, -EINVAL, "the whiteout names no entry");

        if (opaque)
                name[name == path ? 0 : -1] = 0;
        else
                memmove(name, hidden, strlen(hidden) + 1);

        if (tree_lookup(flattening->tree, top_for(flattening, path), path,
                        PATH_FOLLOW | (opaque ? PATH_FOLLOW_LAST : 0), &node, NULL) < 0)
                return 0;

        int r = opaque ? hide_lower_children(flattening, node) : hide_lower(flattening, node);
        return r < 0 ? error_oom(error) : 0;
}

static int
find_link_target(const Flattening *flattening, const LayerMember *link, Inode **ret, Error *error) {
        const char *target = link->link_target;
        Node *top = top_for(flattening, target), *node;

        /* An exclude does not reach what was in the tree before the layers. */
        if (tree_lookup(flattening->tree, top, target, PATH_FOLLOW, &node, NULL) < 0 &&
            tree_lookup(flattening->tree, tree_root(flattening->tree), target, PATH_FOLLOW, &node, NULL) < 0)
                return error_set(error, -ENOENT, "it is a hard link to %s, which is not there by then",
                                 target);
        if (S_ISDIR(node->inode->mode))
                return error_set(error, -EISDIR, "it is a hard link to %s, which is a directory", target);
        if (link->link_has_content && S_ISREG(node->inode->mode) && node->inode->file.size == 0)
                return error_set(error, -EOPNOTSUPP,
                                 "a hard link that brings its target's content is not supported");

        *ret = flattening->settings->no_hard_links ? tree_new_inode(flattening->tree, 0) : node->inode;
        if (!*ret)
                return error_oom(error);

        **ret = *node->inode;
        return 0;
}

static int put_member(Flattening *flattening, const LayerMember *member, Error *error) {
        Inode *inode = member->inode;
        TreeLocation place;

        int r = inode ? 0 : find_link_target(flattening, member, &inode, error);
        if (r >= 0)
                r = tree_locate(flattening->tree, top_for(flattening, member->path), member->path,
                                PATH_FOLLOW | PATH_MAKE_PARENTS, &place, error);
        if (r >= 0)
                r = tree_put(flattening->tree, &place, inode, error);
        if (r < 0)
                return r;

        for (const Node *node = place.node; node && !set_has(&flattening->upper, node); node = node->parent)
                if (hashmap_add(&flattening->upper, PTR_TO_VALUE(node), true) < 0)
                        return error_oom(error);
        return 0;
}

static int apply_member(Flattening *flattening, const LayerMember *member, Error *error) {
        char *slash = strrchr(member->path, '/'), *name = slash ? slash + 1 : member->path;
        bool is_bookkeeping =
                after_prefix(member->path, AUFS_PREFIX) && strcmp(member->path, OPAQUE_MARKER) != 0;

        if (after_prefix(name, WHITEOUT_PREFIX) && !is_bookkeeping)
                return apply_whiteout(flattening, member->path, name, error);
        if (!is_bookkeeping &&
            (after_prefix(member->path, WHITEOUT_PREFIX) || strstr(member->path, "/" WHITEOUT_PREFIX)))
                return error_set(error, -EINVAL, "it lies below a whiteout");
        return put_member(flattening, member, error);
}

/* A path through a chain of long symlinks takes milliseconds, so a cancel is looked for at each. */
static int apply_layer(Flattening *flattening, const LayerListing *listing, Report *report, Error *error) {
        for (size_t i = 0; i < listing->members.n; i++) {
                int r = report_check_canceled(report, error);
                if (r < 0)
                        return r;

                r = apply_member(flattening, &listing->members.items[i], error);
                if (r < 0)
                        return error_prefix(error, r, "%s: %s", listing->name,
                                            listing->members.items[i].path);
        }
        return 0;
}

int flatten_layers(Source *source, Tree *tree, const TarInput *layers, size_t n, Error *error) {
        Flattening flattening = { tree, &source->settings, tree_new_top(tree) };

        if (n > LIMIT_LAYERS)
                return error_set(error, -E2BIG, "there are %zu layers, and the limit is %d", n,
                                 LIMIT_LAYERS);

        _cleanup_free_ LayerListing *listings = calloc(n + 1, sizeof(*listings));
        if (!listings || !flattening.excluded)
                return error_oom(error);

        int r = source_list_layers(source, layers, n, listings, error);
        for (size_t i = 0; i < n; i++) {
                if (r >= 0)
                        r = apply_layer(&flattening, &listings[i], source->report, error);
                forget_layer(&flattening);
                layer_listing_done(&listings[i]);
        }
        return r;
}
