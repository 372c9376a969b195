/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/hashmap.h"
#include "tree/path.h"
#include "tree/pseudo.h"
#include "tree/xattr.h"

typedef struct PseudoPlacer {
        PseudoSet *set;
        Tree *tree;
        int64_t mtime;
} PseudoPlacer;

void pseudo_set_done(PseudoSet *set) {
        for (size_t i = 0; i < set->manifests.n; i++)
                manifest_free(set->manifests.items[i]);
        array_done(&set->manifests);
        array_done(&set->entries);
}

int pseudo_set_read(PseudoSet *set, int fd, int data_fd, const char *name, Error *error) {
        const ManifestLine *line;
        Manifest *manifest;

        int r = manifest_read(fd, name, set->report, &manifest, error);
        if (r < 0)
                return r;
        if (array_append(&set->manifests, manifest) < 0) {
                manifest_free(manifest);
                return error_oom(error);
        }
        for (size_t i = 0; (line = manifest_line_at(manifest, i)); i++)
                if (array_append(&set->entries, (PseudoEntry){ manifest, line }) < 0)
                        return error_oom(error);
        return manifest_use_data(manifest, data_fd, error);
}

int pseudo_set_default_directory(PseudoSet *set, const char *text, Error *error) {
        _cleanup_free_ char *copy = strdup(text);
        ManifestLine *line = &set->default_directory;

        int r = copy ? manifest_line_parse(copy, line, error) : error_oom(error);
        if (r < 0)
                return r;
        if (line->action != MANIFEST_CREATE || !S_ISDIR(line->mode))
                return error_set(error, -EINVAL, "the default directory must be of type d or D");

        line->path = "";
        set->has_default = true;
        return 0;
}

static uint64_t hash_path(const char *path) {
        return hash_bytes(path, strlen(path), 0);
}

static Inode *find_link_target(const Hashmap *by_path, const char *path) {
        const PseudoEntry *entry;

        for (size_t cursor = 0; (entry = VALUE_TO_PTR(hashmap_next(by_path, hash_path(path), &cursor)));)
                if (entry->inode && !S_ISDIR(entry->inode->mode) && strcmp(entry->line->path, path) == 0)
                        return entry->inode;
        return NULL;
}

static int
make_link(const PseudoSet *set, Tree *tree, const Hashmap *by_path, PseudoEntry *link, Error *error) {
        Inode *target = find_link_target(by_path, link->line->target);

        if (!target)
                return error_set(error, -ENOENT, "%s is no pseudo file that can have a hard link",
                                 link->line->target);

        link->inode = set->no_hard_links ? tree_new_inode(tree, 0) : target;
        if (!link->inode)
                return error_oom(error);
        *link->inode = *target;
        return 0;
}

/* A link gets the inode of its target's line, even if that line then yields to the source. */
static int make_inodes(PseudoSet *set, Tree *tree, int64_t mtime, Error *error) {
        _cleanup_(hashmap_done) Hashmap by_path = {};
        PseudoEntry *entries = set->entries.items;

        for (size_t i = 0; i < set->entries.n; i++) {
                const ManifestLine *line = entries[i].line;

                int r = line->action == MANIFEST_CREATE
                                ? manifest_make_inode(entries[i].manifest, tree, line, mtime,
                                                      &entries[i].inode, error)
                                : 0;
                if (r < 0)
                        return error_prefix(error, r, "the pseudo file %s", line->path);
                if (hashmap_add(&by_path, hash_path(line->path), PTR_TO_VALUE(&entries[i])) < 0)
                        return error_oom(error);
        }

        for (size_t i = 0; i < set->entries.n; i++) {
                const ManifestLine *line = entries[i].line;

                int r = line->action == MANIFEST_LINK && !entries[i].inode
                                ? make_link(set, tree, &by_path, &entries[i], error)
                                : 0;
                if (r < 0)
                        return error_prefix(error, r, "the pseudo file %s", line->path);
        }
        return 0;
}

/* Parents come before what is in them, and an entry is made before it gets xattrs. */
static int compare_entries(const void *a, const void *b) {
        const ManifestLine *x = ((const PseudoEntry *) a)->line, *y = ((const PseudoEntry *) b)->line;

        return strcmp(x->path, y->path) ?: CMP(x->action, y->action) ?: CMP(x->number, y->number);
}

static int make_default_directory(const PseudoPlacer *placer, TreeLocation *place, Error *error) {
        PseudoSet *set = placer->set;
        PseudoEntry entry = { .line = &set->default_directory };

        if (!set->has_default)
                return error_set(error, -ENOENT, "%s does not exist, and no line defines it", place->name);

        int r = manifest_make_inode(NULL, placer->tree, entry.line, placer->mtime, &entry.inode, error);
        if (r >= 0)
                r = tree_put(placer->tree, place, entry.inode, error);

        entry.node = place->node;
        return r >= 0 && array_append(&set->entries, entry) < 0 ? error_oom(error) : r;
}

static int locate(const PseudoPlacer *placer, const char *path, TreeLocation *place, Error *error) {
        *place = (TreeLocation){ .node = tree_root(placer->tree) };

        for (size_t length; *(path += strspn(path, "/")); path += length) {
                length = strcspn(path, "/");

                int r = tree_check_name(length, error);
                if (r >= 0 && !place->node)
                        r = make_default_directory(placer, place, error);
                if (r < 0)
                        return r;
                if (!S_ISDIR(place->node->inode->mode))
                        return error_set(error, -ENOTDIR, "%s is not a directory", place->name);

                *(char *) mempcpy(place->name, path, length) = 0;
                place->directory = place->node;
                place->node = tree_child(placer->tree, place->directory, place->name);
                if (placer->set->reserved && !place->directory->parent &&
                    tree_child(placer->tree, placer->set->reserved, place->name))
                        return error_set(error, -EEXIST,
                                         "the image has %s already, and appending cannot change it",
                                         place->name);
        }
        return 0;
}

static void modify(const PseudoPlacer *placer, const ManifestLine *line, const Node *node) {
        if (!node) {
                report_note(placer->set->report, "pseudo-unmatched",
                            "a pseudo file is ignored, since the source has no such entry to change",
                            line->path);
                return;
        }

        node->inode->mode = (node->inode->mode & S_IFMT) | (line->mode & ALLPERMS);
        node->inode->uid = line->uid;
        node->inode->gid = line->gid;
        node->inode->implicit = false;
        if (line->has_mtime)
                node->inode->mtime = line->mtime;
}

/* It takes an index, since default directories are added to the entries on the way. */
static int place_entry(const PseudoPlacer *placer, size_t index, Error *error) {
        const ManifestLine *line = placer->set->entries.items[index].line;
        TreeLocation place;

        int r = locate(placer, line->path, &place, error);
        if (r >= 0 && line->action == MANIFEST_SET_XATTR && !place.node)
                r = make_default_directory(placer, &place, error);
        if (r < 0)
                return r;

        PseudoEntry *entry = &placer->set->entries.items[index];
        if (line->action == MANIFEST_MODIFY || line->action == MANIFEST_SET_XATTR) {
                if (line->action == MANIFEST_MODIFY)
                        modify(placer, line, place.node);
                entry->node = place.node;
                return 0;
        }
        if (!place.node || (!place.directory && place.node->inode->implicit)) {
                r = tree_put(placer->tree, &place, entry->inode, error);
                entry->node = place.node;
                return r;
        }

        report_note(placer->set->report, "manifest-yields",
                    "a pseudo file is ignored, since the source has an entry of that name", line->path);
        return 0;
}

int pseudo_set_apply(PseudoSet *set, Tree *tree, int64_t mtime, Error *error) {
        const PseudoPlacer placer = { set, tree, mtime };
        size_t n = set->entries.n;

        int r = make_inodes(set, tree, mtime, error);
        if (r < 0 || n == 0)
                return r;

        qsort(set->entries.items, n, sizeof(PseudoEntry), compare_entries);
        for (size_t i = 0; i < n; i++) {
                r = place_entry(&placer, i, error);
                if (r < 0)
                        return error_prefix(error, r, "the pseudo file %s",
                                            set->entries.items[i].line->path);
        }
        return 0;
}

void pseudo_set_remember(PseudoSet *set) {
        for (size_t i = 0; i < set->entries.n; i++) {
                PseudoEntry *entry = &set->entries.items[i];

                if (entry->node) {
                        entry->mode = entry->node->inode->mode;
                        entry->uid = entry->node->inode->uid;
                        entry->gid = entry->node->inode->gid;
                }
        }
}

/* The source's names for a linked file keep what the options gave them, so the links part from them.
 * `copies` holds their new inodes, by the old. */
static int part_link(Tree *tree, Hashmap *copies, Node *link, Error *error) {
        Inode *copy = VALUE_TO_PTR(hashmap_get(copies, PTR_TO_VALUE(link->inode)));

        if (!copy) {
                copy = tree_new_inode(tree, 0);
                if (!copy || hashmap_add(copies, PTR_TO_VALUE(link->inode), PTR_TO_VALUE(copy)) < 0)
                        return error_oom(error);
                *copy = *link->inode;
        }
        link->inode = copy;
        return 0;
}

static int
restore(const PseudoSet *set, Tree *tree, Hashmap *copies, const PseudoEntry *entry, Error *error) {
        uint32_t uid = entry->uid + set->id_offset, gid = entry->gid + set->id_offset;
        Node *node = entry->node;

        if (uid < entry->uid || gid < entry->gid)
                return error_set(error, -ERANGE, "with the offset, its owner is past the limit of 32 bits");
        if (node->inode->mode == entry->mode && node->inode->uid == uid && node->inode->gid == gid)
                return 0;

        int r = entry->line->action == MANIFEST_LINK ? part_link(tree, copies, node, error) : 0;
        if (r < 0)
                return r;

        node->inode->mode = entry->mode;
        node->inode->uid = uid;
        node->inode->gid = gid;
        return 0;
}

static int set_xattr(const PseudoSet *set, Tree *tree, const PseudoEntry *entry, Error *error) {
        Inode *inode = entry->node->inode;
        const Xattr *xattr = &entry->line->xattr, *present = xattr_set_find(inode->xattrs, xattr->name);

        if (strncmp(xattr->name, "user.", strlen("user.")) == 0 && !S_ISREG(inode->mode) &&
            !S_ISDIR(inode->mode))
                return report_warn(set->report, "pseudo-user-xattr",
                                   "only files and directories can have xattrs in the user namespace",
                                   entry->line->path, error);
        if (present &&
            (present->size != xattr->size || memcmp(present->value, xattr->value, xattr->size) != 0))
                return error_set(error, -EEXIST, "it has another value for %s already", xattr->name);
        return tree_set_xattr(tree, inode, xattr, error);
}

static int finish_entries(const PseudoSet *set, Tree *tree, ManifestAction action, Error *error) {
        _cleanup_(hashmap_done) Hashmap copies = {};

        for (size_t i = 0; i < set->entries.n; i++) {
                const PseudoEntry *entry = &set->entries.items[i];

                if (!entry->node || entry->line->action != action)
                        continue;

                int r = action == MANIFEST_SET_XATTR ? set_xattr(set, tree, entry, error)
                                                     : restore(set, tree, &copies, entry, error);
                if (r < 0)
                        return error_prefix(error, r, "the pseudo file %s", entry->line->path);
        }
        return 0;
}

int pseudo_set_finish(const PseudoSet *set, Tree *tree, Error *error) {
        /* Links come last, so that one to a pseudo file finds nothing left to restore. */
        static const ManifestAction actions[] = { MANIFEST_CREATE, MANIFEST_MODIFY, MANIFEST_LINK };
        int r = 0;

        for (size_t i = 0; set->overrides && r >= 0 && i < ELEMENTSOF(actions); i++)
                r = finish_entries(set, tree, actions[i], error);
        return r < 0 || set->no_xattrs ? r : finish_entries(set, tree, MANIFEST_SET_XATTR, error);
}
