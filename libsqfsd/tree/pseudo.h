/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The pseudo files of mksquashfs. They are written as manifests are, and follow other rules:
 *
 *   - They count as a part of the source, so the options for the tree apply to them too.
 *   - Their order does not matter, but that type L names the line of another pseudo file.
 *   - They never replace an entry of the source.
 *   - A line of type d for the root describes it, unless the source does.
 *   - Type l names a file of the host, which the source reads on their behalf. A second
 *     target may follow: the path as the user wrote it, for a warning if the image has it too. */

#include "tree/manifest.h"

typedef struct PseudoEntry {
        Manifest *manifest;
        const ManifestLine *line;
        Inode *inode;            /* that the line makes or links to, once that is known */
        Node *node;              /* that it has made or changed; NULL if it was ignored */
        uint32_t mode, uid, gid; /* as pseudo_set_remember() found them */
} PseudoEntry;

/* A zeroed set is empty. */
typedef struct PseudoSet {
        ARRAY(Manifest *) manifests; /* owned */
        ARRAY(PseudoEntry) entries;
        Report *report;
        const Node *reserved; /* if set, no path may start with a name that this directory has */
        bool no_hard_links;   /* a link becomes a copy */
        bool no_xattrs;
        bool overrides;     /* a line's mode and owner win over the options for the tree */
        uint32_t id_offset; /* which are then still moved by this */

        bool has_default;
        ManifestLine default_directory; /* for parents that nothing defines; else they are 0755 and root's */
} PseudoSet;

void pseudo_set_done(PseudoSet *set);

/* Adds the lines of a manifest, with the data of manifest_use_data(). All three arguments are borrowed. */
int pseudo_set_read(PseudoSet *set, int fd, int data_fd, const char *name, Error *error);

/* `text` is a line of type d or D. */
int pseudo_set_default_directory(PseudoSet *set, const char *text, Error *error);

/* Makes and changes the entries, before the options for the tree apply. The caller has given each entry of
 * type l its inode. `mtime` is for lines that give none. */
int pseudo_set_apply(PseudoSet *set, Tree *tree, int64_t mtime, Error *error);

/* Call it before the options that the set may override. */
void pseudo_set_remember(PseudoSet *set);

/* After those options: sets the xattrs, which no filter applies to. If the set overrides, it also puts modes
 * and owners back. */
int pseudo_set_finish(const PseudoSet *set, Tree *tree, Error *error);
