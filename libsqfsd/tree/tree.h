/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The file tree in memory. The tree owns all that it refers to, and nothing moves until it is freed. */

#include <sys/stat.h>

#include "base/arena.h"
#include "base/report.h"
#include "tree/content.h"

typedef struct Xattr {
        const char *name; /* whole, starting with "user.", "trusted." or "security." */
        const uint8_t *value;
        uint32_t size;
} Xattr;

/* Sorted by name, never empty, never changed. Inodes with equal attributes share one set. */
typedef struct XattrSet {
        uint32_t index; /* unique, and below tree_n_xattr_sets(); depends on timing, so never stored */
        uint32_t n;
        Xattr items[];
} XattrSet;

/* A name in a directory. Hard links are nodes that share an inode. */
typedef struct Node {
        struct Node *parent; /* NULL for the root */
        Inode *inode;
        char name[];
} Node;

struct Inode {
        uint32_t mode; /* with the S_IF* type */
        uint32_t uid, gid;
        uint32_t n_links; /* after tree_finish(): names, or 2 + subdirectories */
        int64_t mtime;    /* after tree_finish(): within 0 to UINT32_MAX */
        const XattrSet *xattrs;

        /* The table writer's own; 0 until it runs. */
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

/* Ends editing: sorts the directories, counts links, and brings times into range with a warning. */
int tree_finish(Tree *tree, Report *report, Error *error);

/* After tree_finish(). */
uint64_t tree_n_entries(const Tree *tree);
uint32_t tree_newest_mtime(const Tree *tree);

/* Such as "/etc/passwd". The caller frees it; NULL when memory runs out. */
char *node_path(const Node *node);
