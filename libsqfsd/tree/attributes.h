/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The edits that set modes, ids, times and xattrs by an entry's kind. They come in two steps. The first
 * stands in for what the source did not say, so every other edit wins over it. The second has the last word.
 */

#include "tree/tree.h"

/* Until the second step, an inode's time may be this, for that of the newest other entry. */
#define MTIME_NEWEST INT64_MIN

/* Modes are changes as in base/mode.h. What is NULL or negative is not applied. */
typedef struct DirectoryAttributes {
        const char *mode;
        int64_t uid, gid, mtime;
} DirectoryAttributes;

typedef struct AttributeEdits {
        DirectoryAttributes implicit, root;

        const char *file_mode, *directory_mode;
        uint32_t id_offset;
        char *const *added_xattrs; /* each NAME=VALUE, as in a manifest */
        size_t n_added_xattrs;

        /* Who gets the newest time. `untimed` is what a manifest makes without giving one. */
        struct {
                bool implicit, untimed, root, all;
        } newest;
} AttributeEdits;

#define ATTRIBUTE_EDITS_NONE                                                   \
        {                                                                      \
                .implicit = { NULL, -1, -1, -1 }, .root = { NULL, -1, -1, -1 } \
        }

int attributes_apply_defaults(const AttributeEdits *edits, Tree *tree, Error *error);
int attributes_apply_overrides(const AttributeEdits *edits, Tree *tree, Error *error);
