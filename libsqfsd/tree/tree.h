/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The file tree in memory, between the sources that fill it and the packer that stores it.
 *
 * A node is a name in a directory, and an inode is what it names. A regular file's inode holds no content,
 * only who can provide it and, later, where it was stored (content.h). The tree owns all that it refers to,
 * and nothing moves or is freed before the tree is, so a pointer to a removed node stays valid. */

#include <sys/stat.h>

#include "base/arena.h"
#include "base/report.h"
#include "tree/content.h"

typedef struct Xattr {
        const char *name; /* whole, starting with "user.", "trusted." or "security." */
        const uint8_t *value;
        uint32_t size;
} Xattr;

/* Sorted by name, never empty, never changed. Inodes with equal attributes share one set, and all sets of a
 * tree share one copy of each value, so equal values have the same address. */
typedef struct XattrSet {
        uint32_t index; /* unique, and below tree_n_xattr_sets(); depends on timing, so never stored */
        uint32_t n;
        Xattr items[];
} XattrSet;

/* A name in a directory. Hard links are nodes that share an inode. */
typedef struct Node {
        struct Node *parent; /* NULL for the root */
        Inode *inode;        /* NULL once removed; tree_finish() drops such nodes from their directory */
        char name[];
} Node;

struct Inode {
        uint32_t mode; /* with the S_IF* type */
        uint32_t uid, gid;
        uint32_t n_links; /* after tree_finish(): names, or 2 + subdirectories */
        int64_t mtime;    /* after tree_finish(): within 0 to UINT32_MAX */
        const XattrSet *xattrs;

        bool implicit;   /* a directory that was made only because a path led through it */
        bool queued;     /* the source has listed this file, so a hard link to it is passed over */
        bool overridden; /* likewise for the edits of tree/attributes.h, which must apply once */

        /* Set by the table writer, and 0 until then: the inode's number, and its position in the inode
         * table. */
        uint32_t number;
        uint64_t reference;

        union {
                struct {
                        uint64_t size;
                        Content content;
                        Location location;
                } file;
                struct {
                        Node **children; /* after tree_finish(): sorted by unsigned bytes */
                        uint32_t n_children, capacity;
                        uint32_t n_sorted; /* the first so many are in order; the tree indexes the rest */
                } directory;
                struct {
                        uint32_t major, minor;
                } device;
                const char *target;
        };
};

typedef struct Tree Tree;

/* A root directory owned by root, with mode 0755 and time 0. */
int tree_new(Tree **ret);
Tree *tree_free(Tree *tree);
DEFINE_CLEANUP(Tree *, tree_free);

Node *tree_root(const Tree *tree);
Arena *tree_arena(Tree *tree);
uint32_t tree_n_xattr_sets(const Tree *tree);

/* Ends editing: sorts the directories, counts links, checks the limits, and brings times into range with a
 * warning. After further edits, call it again. */
int tree_finish(Tree *tree, Report *report, Error *error);

/* Only the sorting, for a walk that must be in order. */
int tree_sort(Tree *tree, Error *error);

/* After tree_finish(). */
uint64_t tree_n_entries(const Tree *tree);
uint32_t tree_newest_mtime(const Tree *tree);

/* Such as "/etc/passwd". The caller frees it; NULL when memory runs out. */
char *node_path(const Node *node);

/* Editing. None of this is thread-safe. tree/path.h edits by path, and tree/xattr.h makes xattr sets. */

/* Zeroed but for its mode, or NULL. */
Inode *tree_new_inode(Tree *tree, uint32_t mode);

/* An implicit directory like a new tree's root, in no directory: the top of a separate subtree, such as a
 * layer. Or NULL. */
Node *tree_new_top(Tree *tree);

/* Gives a symlink a copy of its target, which must be within the limits. */
int tree_set_target(Tree *tree, Inode *inode, const char *target, Error *error);
int inode_set_device(Inode *inode, uint64_t major, uint64_t minor, Error *error);

/* Copies the permissions, owner, time and xattrs. */
void inode_copy_metadata(Inode *to, const Inode *from);

/* NULL if the directory has no such entry. */
Node *tree_child(const Tree *tree, const Node *directory, const char *name);

/* Names an inode, in place of whatever had that name. An inode that already has a name becomes a hard link;
 * a directory moves here with all that is in it, and the caller removes its old name. `ret` may be NULL. */
int tree_add(Tree *tree, Node *directory, const char *name, Inode *inode, Node **ret, Error *error);

/* Takes a name, and all below it, out of the tree. Safe during a walk. */
static inline void node_remove(Node *node) {
        node->inode = NULL;
}

bool node_is_empty(const Node *directory);

/* Visits `top` and all below it, parents first, and in sorted order once the tree is finished. The visitor
 * returns 0, TREE_WALK_SKIP to leave out what is below the node, or an error, which ends the walk. */
#define TREE_WALK_SKIP 1
typedef int (*TreeVisitor)(Node *node, void *userdata, Error *error);
int tree_walk(Node *top, TreeVisitor visit, void *userdata, Error *error);

/* For a scan, whose threads each build directories in an arena of their own that the tree then takes over.
 */
Node *node_new(Arena *arena, Node *parent, const char *name);

/* report_warn() and error_prefix() with a node's path. */
_must_check_ int
node_warn(const Node *node, Report *report, const char *kind, const char *summary, Error *error);
int node_error_prefix(const Node *node, int code, Error *error);

/* The limits, for those who make nodes themselves. The depth is the number of names in a path. */
int tree_check_name(size_t length, Error *error);
int tree_check_depth(size_t depth, Error *error);
