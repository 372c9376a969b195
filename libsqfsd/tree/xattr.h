/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Making the tree's shared sets of extended attributes. */

#include "base/xattr-filter.h"
#include "tree/intern.h"
#include "tree/tree.h"

/* Whether the format has a prefix for this name. */
bool xattr_is_storable(const char *name);

/* Checks that an attribute is storable and within the limits. */
int xattr_check(const char *name, size_t size, Error *error);

/* Warns that an attribute, perhaps a POSIX ACL, of the entry at `path` is not storable. `warned` starts
 * at 0 for each entry, so that one is counted once. */
_must_check_ int
xattr_warn_unstorable(const char *name, const char *path, unsigned *warned, Report *report, Error *error);

/* Points the name and the value at the table's copies of them. Returns 0 or -ENOMEM. */
int xattr_intern(InternTable *table, Xattr *xattr);

/* The tree's one set with these attributes, or NULL for none. It checks and copies them. Of two with one
 * name, the later counts. Thread-safe. */
int tree_intern_xattrs(Tree *tree, const Xattr *items, size_t n, const XattrSet **ret, Error *error);

/* NULL if the set, which may be NULL, has no such attribute. */
const Xattr *xattr_set_find(const XattrSet *set, const char *name);

/* Adds or replaces one attribute of an inode. */
int tree_set_xattr(Tree *tree, Inode *inode, const Xattr *xattr, Error *error);

/* Gives -EEXIST if the inode has one of that name. Does nothing if its type cannot have it. */
int tree_add_xattr(Tree *tree, Inode *inode, const Xattr *xattr, Error *error);

int tree_filter_xattrs(Tree *tree, Inode *inode, const XattrFilter *filter, Error *error);

/* For an attribute with which overlayfs marks a layer, the rest of its name, such as "opaque". Else NULL. */
const char *xattr_overlay_marker(const char *name);
