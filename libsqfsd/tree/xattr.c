/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/limits.h"
#include "tree/internal.h"
#include "tree/xattr.h"

typedef ARRAY(Xattr) XattrArray;

static bool extends(const char *name, const char *prefix) {
        size_t length = strlen(prefix);

        return strncmp(name, prefix, length) == 0 && name[length] != 0;
}

bool xattr_is_storable(const char *name) {
        return extends(name, "user.") || extends(name, "trusted.") || extends(name, "security.");
}

int xattr_check(const char *name, size_t size, Error *error) {
        if (!xattr_is_storable(name))
                return error_set(error, -EINVAL, "xattr '%s' is not in user., trusted. or security.", name);
        if (strlen(name) > LIMIT_XATTR_NAME)
                return error_set(error, -ENAMETOOLONG, "an xattr's name has %zu bytes, and the limit is %d",
                                 strlen(name), LIMIT_XATTR_NAME);
        if (size > LIMIT_XATTR_VALUE)
                return error_set(error, -E2BIG, "xattr '%s' has %zu bytes, and the limit is %d", name, size,
                                 LIMIT_XATTR_VALUE);
        return 0;
}

int xattr_warn_unstorable(
        const char *name, const char *path, unsigned *warned, Report *report, Error *error) {
        bool is_acl = extends(name, "system.posix_acl_");

        if (*warned & 1U << is_acl)
                return 0;
        *warned |= 1U << is_acl;

        if (is_acl)
                return report_warn(report, "posix-acl", "POSIX ACLs cannot be stored", path, error);

        return report_warn(report, "xattr-namespace",
                           "xattrs outside user., trusted. and security. cannot be stored", path, error);
}

/* Among equal names, by address, which is the order in which they were given. */
static int compare_xattr_pointers(const void *a, const void *b) {
        const Xattr *x = *(const Xattr *const *) a, *y = *(const Xattr *const *) b;

        return strcmp(x->name, y->name) ?: CMP(x, y);
}

static int sort_unique(const Xattr *items, size_t n, XattrArray *sorted) {
        _cleanup_free_ const Xattr **order = calloc(n, sizeof(*order));
        if (!order || array_reserve(sorted, n) < 0)
                return -ENOMEM;

        for (size_t i = 0; i < n; i++)
                order[i] = &items[i];
        qsort(order, n, sizeof(*order), compare_xattr_pointers);

        for (size_t i = 0; i < n; i++)
                if (i + 1 == n || strcmp(order[i]->name, order[i + 1]->name) != 0)
                        sorted->items[sorted->n++] = *order[i];
        return 0;
}

static bool set_equals(const XattrSet *set, const XattrArray *xattrs) {
        if (set->n != xattrs->n)
                return false;

        for (size_t i = 0; i < set->n; i++) {
                const Xattr *a = &set->items[i], *b = &xattrs->items[i];
                if (a->size != b->size || strcmp(a->name, b->name) != 0 ||
                    (a->size > 0 && memcmp(a->value, b->value, a->size) != 0))
                        return false;
        }
        return true;
}

int xattr_intern(InternTable *table, Xattr *xattr) {
        xattr->name = intern_bytes(table, xattr->name, strlen(xattr->name));
        xattr->value = intern_bytes(table, xattr->value, xattr->size);
        return xattr->name && xattr->value ? 0 : -ENOMEM;
}

static XattrSet *copy_set(Tree *tree, const XattrArray *xattrs) {
        XattrSet *set = arena_alloc(&tree->xattr_arena, sizeof(*set) + xattrs->n * sizeof(Xattr));

        for (; set && set->n < xattrs->n; set->n++) {
                set->items[set->n] = xattrs->items[set->n];
                if (xattr_intern(&tree->xattr_strings, &set->items[set->n]) < 0)
                        return NULL;
        }
        return set;
}

static XattrSet *intern_sorted(Tree *tree, const XattrArray *xattrs) {
        uint64_t key = 0;
        XattrSet *set;

        for (size_t i = 0; i < xattrs->n; i++) {
                const Xattr *xattr = &xattrs->items[i];
                key = hash_bytes(xattr->value, xattr->size,
                                 hash_bytes(xattr->name, strlen(xattr->name), key));
        }

        LOCK_SCOPE(&tree->xattr_mutex);

        for (size_t cursor = 0; (set = VALUE_TO_PTR(hashmap_next(&tree->xattr_sets, key, &cursor)));)
                if (set_equals(set, xattrs))
                        return set;

        set = copy_set(tree, xattrs);
        if (!set)
                return NULL;

        set->index = tree->xattr_sets.n;
        return hashmap_add(&tree->xattr_sets, key, PTR_TO_VALUE(set)) < 0 ? NULL : set;
}

int tree_intern_xattrs(Tree *tree, const Xattr *items, size_t n, const XattrSet **ret, Error *error) {
        _cleanup_array_ XattrArray sorted = {};
        const XattrSet *set = NULL;

        for (size_t i = 0; i < n; i++) {
                int r = xattr_check(items[i].name, items[i].size, error);
                if (r < 0)
                        return r;
        }
        if (n > 0 && (sort_unique(items, n, &sorted) < 0 || !(set = intern_sorted(tree, &sorted))))
                return error_oom(error);

        *ret = set;
        return 0;
}

uint32_t tree_n_xattr_sets(const Tree *tree) {
        return tree->xattr_sets.n;
}

const Xattr *xattr_set_find(const XattrSet *set, const char *name) {
        for (uint32_t i = 0; set && i < set->n; i++)
                if (strcmp(set->items[i].name, name) == 0)
                        return &set->items[i];
        return NULL;
}

static int append_kept(XattrArray *kept, const XattrSet *set, const XattrFilter *filter) {
        for (uint32_t i = 0; set && i < set->n; i++)
                if (!xattr_filter_drops(filter, set->items[i].name) && array_append(kept, set->items[i]) < 0)
                        return -ENOMEM;
        return 0;
}

int tree_set_xattr(Tree *tree, Inode *inode, const Xattr *xattr, Error *error) {
        _cleanup_array_ XattrArray xattrs = {};

        if (append_kept(&xattrs, inode->xattrs, &(XattrFilter){}) < 0 || array_append(&xattrs, *xattr) < 0)
                return error_oom(error);
        return tree_intern_xattrs(tree, xattrs.items, xattrs.n, &inode->xattrs, error);
}

int tree_add_xattr(Tree *tree, Inode *inode, const Xattr *xattr, Error *error) {
        /* Linux has user attributes only on these two. */
        if (strncmp(xattr->name, "user.", strlen("user.")) == 0 && !S_ISREG(inode->mode) &&
            !S_ISDIR(inode->mode))
                return 0;
        if (xattr_set_find(inode->xattrs, xattr->name))
                return error_set(error, -EEXIST, "it has the xattr %s already", xattr->name);
        return tree_set_xattr(tree, inode, xattr, error);
}

int tree_filter_xattrs(Tree *tree, Inode *inode, const XattrFilter *filter, Error *error) {
        _cleanup_array_ XattrArray kept = {};

        if (!inode->xattrs || xattr_filter_keeps_all(filter))
                return 0;
        if (append_kept(&kept, inode->xattrs, filter) < 0)
                return error_oom(error);
        return tree_intern_xattrs(tree, kept.items, kept.n, &inode->xattrs, error);
}

const char *xattr_overlay_marker(const char *name) {
        static const char *const prefixes[] = { "trusted.overlay.", "user.overlay.", "user.fuseoverlayfs." };

        for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
                if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
                        return name + strlen(prefixes[i]);
        return NULL;
}
