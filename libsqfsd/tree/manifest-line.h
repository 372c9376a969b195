/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The syntax of one line of a manifest. */

#include "base/text-file.h"
#include "tree/tree.h"

/* After this line and one that is "#" comes the content of the files of type R. */
#define MANIFEST_DATA_MARKER "# START OF DATA - DO NOT MODIFY"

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
        bool to_host;         /* a link of type l, which differs from L only among pseudo files */
        const char *namesake; /* such a link's second target, or NULL; see pseudo.h */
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

/* A backslash at the end of a line joins the next to it. Leaves the whole in `joined`, with a NUL. */
int manifest_line_join(TextFile *file, char *line, Buffer *joined, Error *error);

/* Whether it ends in a backslash that no other protects. */
bool manifest_line_goes_on(const char *text);

/* The NAME=VALUE of a line of type x. `text` is overwritten. */
int manifest_parse_xattr(char *text, Xattr *ret, Error *error);

/* Decodes an xattr's value in place. Returns its size, or -EINVAL. */
ssize_t manifest_decode_value(char *value);

/* `text` is not blank, and is overwritten. */
int manifest_line_parse(char *text, ManifestLine *ret, Error *error);
