/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A directory's children are a sorted prefix, which is searched by bisection, and then whatever was added
 * out of order, which is in a hash table. So a scan, which sorts, needs no index at all. A removed name
 * stays in place as a node without an inode until the tree is finished, which makes every edit cheap in a
 * directory of any size. */

#include <string.h>

#include "base/limits.h"
#include "tree/internal.h"

int tree_new(Tree **ret) {
        _cleanup_(tree_freep) Tree *tree = malloc(sizeof(*tree));
        if (!tree)
                return -ENOMEM;

        *tree = (Tree){ .xattr_mutex = PTHREAD_MUTEX_INITIALIZER };
        tree->root = tree_new_top(tree);
        if (!tree->root)
                return -ENOMEM;

        *ret = TAKE_PTR(tree);
        return 0;
}

Tree *tree_free(Tree *tree) {
        if (!tree)
                return NULL;

        hashmap_done(&tree->unsorted);
        hashmap_done(&tree->xattr_sets);
        arena_done(&tree->arena);
        arena_done(&tree->xattr_arena);
        intern_table_done(&tree->xattr_strings);
        free(tree);
        return NULL;
}

Node *tree_root(const Tree *tree) {
        return tree->root;
}

Arena *tree_arena(Tree *tree) {
        return &tree->arena;
}

Node *node_new(Arena *arena, Node *parent, const char *name) {
        size_t size = strlen(name) + 1;

        Node *node = arena_alloc(arena, sizeof(*node) + size);
        if (node) {
                node->parent = parent;
                memcpy(node->name, name, size);
        }
        return node;
}

char *node_path(const Node *node) {
        size_t length = 0;

        for (const Node *step = node; step->parent; step = step->parent)
                length += 1 + strlen(step->name);
        if (length == 0)
                return strdup("/");

        char *path = malloc(length + 1);
        if (!path)
                return NULL;

        path[length] = 0;
        for (; node->parent; node = node->parent) {
                size_t size = strlen(node->name);
                length -= 1 + size;
                path[length] = '/';
                memcpy(path + length + 1, node->name, size);
        }
        return path;
}

int node_warn(const Node *node, Report *report, const char *kind, const char *summary, Error *error) {
        _cleanup_free_ char *path = node_path(node);

        return path ? report_warn(report, kind, summary, path, error) : error_oom(error);
}

int node_error_prefix(const Node *node, int code, Error *error) {
        _cleanup_free_ char *path = node_path(node);

        return error_prefix(error, code, "%s", path ?: node->name);
}

bool node_is_empty(const Node *directory) {
        for (uint32_t i = 0; i < directory->inode->directory.n_children; i++)
                if (directory->inode->directory.children[i]->inode)
                        return false;
        return true;
}

Inode *tree_new_inode(Tree *tree, uint32_t mode) {
        Inode *inode = arena_alloc(&tree->arena, sizeof(*inode));

        if (inode)
                inode->mode = mode;
        return inode;
}

Node *tree_new_top(Tree *tree) {
        Node *node = node_new(&tree->arena, NULL, "");
        if (!node)
                return NULL;

        node->inode = tree_new_inode(tree, S_IFDIR | 0755);
        if (!node->inode)
                return NULL;

        node->inode->implicit = true;
        return node;
}

int tree_set_target(Tree *tree, Inode *inode, const char *target, Error *error) {
        size_t length = strlen(target);

        if (length == 0)
                return error_set(error, -EINVAL, "the symlink has no target");
        if (length > LIMIT_SYMLINK)
                return error_set(error, -ENAMETOOLONG,
                                 "the symlink's target has %zu bytes, and the limit is %d", length,
                                 LIMIT_SYMLINK);

        inode->target = arena_copy(&tree->arena, target, length);
        return inode->target ? 0 : error_oom(error);
}

int inode_set_device(Inode *inode, uint64_t major, uint64_t minor, Error *error) {
        if (major > LIMIT_DEVICE_MAJOR || minor > LIMIT_DEVICE_MINOR)
                return error_set(error, -ERANGE,
                                 "device number %" PRIu64 ":%" PRIu64 " is past the limit of %d:%d", major,
                                 minor, LIMIT_DEVICE_MAJOR, LIMIT_DEVICE_MINOR);

        inode->device.major = major;
        inode->device.minor = minor;
        return 0;
}

void inode_copy_metadata(Inode *to, const Inode *from) {
        to->mode = (to->mode & S_IFMT) | (from->mode & ALLPERMS);
        to->uid = from->uid;
        to->gid = from->gid;
        to->mtime = from->mtime;
        to->xattrs = from->xattrs;
        to->implicit = from->implicit;
}

static int compare_name_to_node(const void *name, const void *node) {
        return strcmp(name, (*(Node *const *) node)->name);
}

static uint64_t index_key(const Inode *directory, const char *name) {
        return hash_bytes(name, strlen(name), PTR_TO_VALUE(directory));
}

/* Finds removed nodes too. */
static Node *find_node(const Tree *tree, const Node *directory, const char *name) {
        const Inode *inode = directory->inode;
        uint32_t n_sorted = inode->directory.n_sorted;
        Node *node;

        if (n_sorted < inode->directory.n_children) {
                uint64_t key = index_key(inode, name);

                for (size_t cursor = 0; (node = VALUE_TO_PTR(hashmap_next(&tree->unsorted, key, &cursor)));)
                        if (node->parent == directory && strcmp(node->name, name) == 0)
                                return node;
        }
        if (n_sorted == 0)
                return NULL;

        Node **found =
                bsearch(name, inode->directory.children, n_sorted, sizeof(node), compare_name_to_node);
        return found ? *found : NULL;
}

Node *tree_child(const Tree *tree, const Node *directory, const char *name) {
        Node *node = find_node(tree, directory, name);

        return node && node->inode ? node : NULL;
}

static int grow_directory(Tree *tree, Inode *inode) {
        uint32_t n = inode->directory.n_children, capacity = MAX(n * 2, 4);

        Node **children = n < LIMIT_ENTRIES ? arena_alloc(&tree->arena, capacity * sizeof(Node *)) : NULL;
        if (!children)
                return -ENOMEM;

        if (n > 0)
                memcpy(children, inode->directory.children, n * sizeof(Node *));
        inode->directory.children = children;
        inode->directory.capacity = capacity;
        return 0;
}

static Node *append_node(Tree *tree, Node *directory, const char *name) {
        Inode *inode = directory->inode;
        uint32_t n = inode->directory.n_children;

        Node *node = node_new(&tree->arena, directory, name);
        if (!node || (n >= inode->directory.capacity && grow_directory(tree, inode) < 0))
                return NULL;

        if (inode->directory.n_sorted == n &&
            (n == 0 || strcmp(inode->directory.children[n - 1]->name, name) < 0))
                inode->directory.n_sorted++;
        else if (hashmap_add(&tree->unsorted, index_key(inode, name), PTR_TO_VALUE(node)) < 0)
                return NULL;

        return inode->directory.children[inode->directory.n_children++] = node;
}

int tree_check_name(size_t length, Error *error) {
        if (length > LIMIT_NAME)
                return error_set(error, -ENAMETOOLONG, "a name has %zu bytes, and the limit is %d", length,
                                 LIMIT_NAME);
        return 0;
}

int tree_check_depth(size_t depth, Error *error) {
        if (depth > LIMIT_DEPTH)
                return error_set(error, -ENAMETOOLONG, "the depth is past the limit of %d directories",
                                 LIMIT_DEPTH);
        return 0;
}

int tree_add(Tree *tree, Node *directory, const char *name, Inode *inode, Node **ret, Error *error) {
        assert(S_ISDIR(directory->inode->mode));

        if (*name == 0 || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                return error_set(error, -EINVAL, "'%s' cannot be a name", name);

        int r = tree_check_name(strlen(name), error);
        if (r < 0)
                return r;

        size_t depth = 0;
        for (const Node *above = directory; above; above = above->parent)
                depth++;
        r = tree_check_depth(depth, error);
        if (r < 0)
                return r;

        Node *node = find_node(tree, directory, name) ?: append_node(tree, directory, name);
        if (!node)
                return error_oom(error);

        node->inode = inode;
        for (uint32_t i = 0; S_ISDIR(inode->mode) && i < inode->directory.n_children; i++)
                inode->directory.children[i]->parent = node;
        if (ret)
                *ret = node;
        return 0;
}

int tree_walk(Node *top, TreeVisitor visit, void *userdata, Error *error) {
        int r = top->inode ? visit(top, userdata, error) : 0;
        if (r != 0)
                return MIN(r, 0);

        const Inode *inode = top->inode;
        for (uint32_t i = 0; r >= 0 && inode && S_ISDIR(inode->mode) && i < inode->directory.n_children; i++)
                r = tree_walk(directory_child(inode, i), visit, userdata, error);
        return r;
}
