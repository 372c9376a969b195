/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Manifests, as in sqfsd.manifest(5). They are parsed before the source is read, so that a mistake in one
 * costs no time, and applied after. */

#include "tree/manifest-line.h"

typedef struct Manifest Manifest;

/* The descriptor and the name are borrowed for the manifest's life. The second is for pseudo.h. */
int manifest_read(int fd, const char *name, Report *report, Manifest **ret, Error *error);
int manifest_read_pseudo(int fd, const char *name, Report *report, Manifest **ret, Error *error);
Manifest *manifest_free(Manifest *manifest);
DEFINE_CLEANUP(Manifest *, manifest_free);

/* Takes the content of the files of type R from another file, starting at its position. It is borrowed. */
int manifest_use_data(Manifest *manifest, int fd, Error *error);

/* NULL past the last. */
const ManifestLine *manifest_line_at(const Manifest *manifest, size_t index);

/* What a line of MANIFEST_CREATE describes, with `mtime` unless it has a time. Only a regular file needs the
 * manifest. */
int manifest_make_inode(
        Manifest *manifest, Tree *tree, const ManifestLine *line, int64_t mtime, Inode **ret, Error *error);

typedef struct ManifestRules {
        int64_t mtime; /* for new entries whose line gives none */
        bool yields;   /* a line that would make an entry that exists is skipped, with a warning */
} ManifestRules;

int manifest_apply(Manifest *manifest, Tree *tree, const ManifestRules *rules, Error *error);
