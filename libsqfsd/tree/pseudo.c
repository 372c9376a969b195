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
        Hashmap defaults; /* the nodes of directories that no line has described yet */
} PseudoPlacer;

/* A round sees all that the earlier ones have made, whatever the paths are called. */
typedef enum PseudoRound {
        ROUND_MAKE,
        ROUND_MAKE_THROUGH_SYMLINK,
        ROUND_CHANGE,
        _ROUND_MAX,
} PseudoRound;

static void placer_done(PseudoPlacer *placer) {
        hashmap_done(&placer->defaults);
}

void pseudo_set_done(PseudoSet *set) {
        for (size_t i = 0; i < set->manifests.n; i++)
                manifest_free(set->manifests.items[i]);
        array_done(&set->manifests);
        array_done(&set->entries);
}

int pseudo_set_read(PseudoSet *set, int fd, int data_fd, const char *name, Error *error) {
        const ManifestLine *line;
        Manifest *manifest;

        int r = manifest_read_pseudo(fd, name, set->report, &manifest, error);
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

/* Parents come before what is in them. */
static int compare_entries(const void *a, const void *b) {
        const ManifestLine *x = ((const PseudoEntry *) a)->line, *y = ((const PseudoEntry *) b)->line;

        return strcmp(x->path, y->path) ?: CMP(x->action, y->action) ?: CMP(x->number, y->number);
}

static int make_default_directory(TreeLocation *place, void *userdata, Error *error) {
        static const ManifestLine plain = { .action = MANIFEST_CREATE, .path = "", .mode = S_IFDIR | 0755 };
        PseudoPlacer *placer = userdata;
        PseudoSet *set = placer->set;
        PseudoEntry entry = { .line = set->has_default ? &set->default_directory : &plain };

        int r = manifest_make_inode(NULL, placer->tree, entry.line, placer->mtime, &entry.inode, error);
        if (r >= 0)
                r = tree_put(placer->tree, place, entry.inode, error);
        if (r < 0)
                return r;

        entry.node = place->node;
        if (array_append(&set->entries, entry) < 0 ||
            hashmap_add(&placer->defaults, PTR_TO_VALUE(entry.node), true) < 0)
                return error_oom(error);
        return 0;
}

/* A line that names a directory through a symlink may come after one that needed it as a parent. */
static bool take_default_directory(PseudoPlacer *placer, const Node *node, const Inode *inode) {
        if (!S_ISDIR(inode->mode) || !hashmap_get(&placer->defaults, PTR_TO_VALUE(node)))
                return false;

        hashmap_remove(&placer->defaults, PTR_TO_VALUE(node), true);
        return true;
}

static bool is_change(const ManifestLine *line) {
        return line->action == MANIFEST_MODIFY || line->action == MANIFEST_SET_XATTR;
}

static int check_not_reserved(const PseudoPlacer *placer, const TreeLocation *place, Error *error) {
        const char *name = place->name;

        if (!placer->set->reserved || !place->directory)
                return 0;

        for (const Node *node = place->directory; node->parent; node = node->parent)
                name = node->name;
        if (tree_child(placer->tree, placer->set->reserved, name))
                return error_set(error, -EEXIST, "the image has %s already, and appending cannot change it",
                                 name);
        return 0;
}

/* A change makes no directory unless the caller has described one, so that a mistyped path fails. */
static int locate(PseudoPlacer *placer, const ManifestLine *line, TreeLocation *place, Error *error) {
        ParentMaker make = placer->set->has_default || !is_change(line) ? make_default_directory : NULL;

        int r = tree_locate_making(placer->tree, line->path, PATH_FOLLOW, make, placer, place, error);
        if (r >= 0 || r == -ENOENT)
                r = check_not_reserved(placer, place, error) ?: r;
        if (r < 0 || place->node || line->action != MANIFEST_SET_XATTR)
                return r;
        return make ? make(place, placer, error)
                    : error_set(error, -ENOENT, "%s does not exist, and no line defines it", place->name);
}

static void modify(const PseudoPlacer *placer, const ManifestLine *line, const Node *node) {
        if (!node) {
                report_note(placer->set->report, "unmatched-pseudo",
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
static int place_entry(PseudoPlacer *placer, size_t index, Error *error) {
        const ManifestLine *line = placer->set->entries.items[index].line;
        TreeLocation place;

        int r = locate(placer, line, &place, error);
        if (r < 0)
                return r;

        PseudoEntry *entry = &placer->set->entries.items[index];
        if (is_change(line)) {
                if (line->action == MANIFEST_MODIFY)
                        modify(placer, line, place.node);
                entry->node = place.node;
                return 0;
        }
        if (!place.node || (!place.directory && place.node->inode->implicit) ||
            take_default_directory(placer, place.node, entry->inode)) {
                r = tree_put(placer->tree, &place, entry->inode, error);
                entry->node = place.node;
                return r;
        }

        report_note(placer->set->report, "manifest-yields",
                    "a pseudo file is ignored, since the source has an entry of that name", line->path);
        return 0;
}

/* Nothing is ever replaced, so a line stays in its round while the tree grows. */
static PseudoRound find_round(Tree *tree, const ManifestLine *line) {
        TreeLocation place;

        if (is_change(line))
                return ROUND_CHANGE;
        return tree_locate(tree, tree_root(tree), line->path, 0, &place, NULL) == -ENOTDIR
                       ? ROUND_MAKE_THROUGH_SYMLINK
                       : ROUND_MAKE;
}

static bool is_same_file(const PseudoSet *set, const Inode *a, const Inode *b) {
        /* Without hard links, each name of a file has a copy of its inode. */
        return a == b || (set->no_hard_links && a->mode == b->mode && a->mtime == b->mtime &&
                          (!S_ISREG(a->mode) || a->file.size == b->file.size));
}

/* Whoever links to /bin/sh may well mean the image's. */
static void note_namesake(const PseudoSet *set, Tree *tree, const PseudoEntry *link) {
        Node *node;

        if (link->node && link->line->namesake &&
            tree_lookup(tree, tree_root(tree), link->line->namesake, PATH_FOLLOW, &node, NULL) >= 0 &&
            !is_same_file(set, node->inode, link->inode))
                report_note(set->report, "link-to-host",
                            "type l links to the host's file, though the image has another at that path; "
                            "type L links to the image's",
                            link->line->namesake);
}

int pseudo_set_apply(PseudoSet *set, Tree *tree, int64_t mtime, Error *error) {
        _cleanup_(placer_done) PseudoPlacer placer = { set, tree, mtime };
        size_t n = set->entries.n;

        int r = make_inodes(set, tree, mtime, error);
        if (r < 0 || n == 0)
                return r;

        qsort(set->entries.items, n, sizeof(PseudoEntry), compare_entries);
        for (PseudoRound round = 0; round < _ROUND_MAX; round++)
                for (size_t i = 0; i < n; i++) {
                        const PseudoEntry entry = set->entries.items[i];

                        if (!entry.node && find_round(tree, entry.line) == round &&
                            (r = place_entry(&placer, i, error)) < 0)
                                return error_prefix(error, r, "the pseudo file %s", entry.line->path);
                }

        for (size_t i = 0; i < n; i++)
                note_namesake(set, tree, &set->entries.items[i]);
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
        const Xattr *xattr = &entry->line->xattr;

        if (strncmp(xattr->name, "user.", strlen("user.")) == 0 && !S_ISREG(inode->mode) &&
            !S_ISDIR(inode->mode))
                return report_warn(set->report, "pseudo-user-xattr",
                                   "only files and directories can have xattrs in the user namespace",
                                   entry->line->path, error);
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
