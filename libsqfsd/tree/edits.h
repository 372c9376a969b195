/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The options that change a tree once its source has filled it. They apply in the order of the fields. */

#include "tree/attributes.h"
#include "tree/pseudo.h"
#include "tree/selinux.h"
#include "tree/xattr.h"

/* Numbers that are negative are not applied. */
typedef struct TreeEdits {
        const char *prefix;
        PseudoSet pseudo;          /* owned; its xattrs, and what it overrides, come after all else */
        AttributeEdits attributes; /* its defaults; its overrides come last of all */
        int64_t uid, gid;
        int64_t mtime, latest_mtime;
        XattrFilter xattrs;          /* owned */
        Labeler *labeler;            /* owned */
        ARRAY(Manifest *) manifests; /* owned */

        /* As in mksquashfs: entries that exist, and the owner and times above, win over a manifest. */
        bool manifests_yield;
} TreeEdits;

#define TREE_EDITS_NONE                                   \
        ((TreeEdits){ .attributes = ATTRIBUTE_EDITS_NONE, \
                      .uid = -1,                          \
                      .gid = -1,                          \
                      .mtime = -1,                        \
                      .latest_mtime = -1 })

/* The edits come in two steps, with actions between them. The first supplies what the source lacks: the
 * prefix, pseudo files and defaults. Neither finishes the tree. A manifest may provide content, so keep the
 * edits until that has been read. */
int tree_edits_complete(TreeEdits *edits, Tree *tree, Error *error);
int tree_edits_override(TreeEdits *edits, Tree *tree, Error *error);

void tree_edits_done(TreeEdits *edits);
