/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The syntax of one line of a manifest. */

#include "tree/tree.h"

typedef enum ManifestAction {
        MANIFEST_CREATE,
        MANIFEST_LINK,
        MANIFEST_MODIFY,
        MANIFEST_SET_XATTR,
} ManifestAction;

/* The strings point into the text that was parsed. */
typedef struct ManifestLine {
        ManifestAction action;
        unsigned number;
        const char *path;

        uint32_t mode, uid, gid; /* the mode has a type only when creating */
        bool has_mtime;
        int64_t mtime;

        union {
                const char *target; /* of a symlink or a hard link */
                Xattr xattr;
                struct {
                        uint64_t major, minor;
                } device;
                struct {
                        uint64_t size, offset; /* within the data that follows the lines */
                } file;
        };
} ManifestLine;

/* `text` is stripped, not empty, and overwritten. */
int manifest_line_parse(char *text, ManifestLine *ret, Error *error);
