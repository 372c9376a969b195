/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Turns a tar's header into an entry of the tree. */

#include "source/internal.h"
#include "source/layers.h"
#include "source/tar/libarchive.h"

typedef struct TarEntry {
        Source *source;
        Node *top; /* the directory that the tar is read into */
        const Libarchive *library;
        struct archive_entry *header;
        const char *name; /* as the tar spells it */
} TarEntry;

/* Returns 1 and its node if the entry is a file whose content is wanted, else 0. */
int tar_entry_add(const TarEntry *entry, Node **ret, Error *error);

/* Makes its inode, but no name in the tree. The paths are put in the arena. */
int tar_entry_describe(const TarEntry *entry, Arena *paths, LayerMember *ret, Error *error);

int tar_entry_read_xattrs(const TarEntry *entry, Inode *inode, Error *error);
