/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Manifests, as in sqfsd.manifest(5). They are parsed before the source is read, so that a mistake in one
 * costs no time, and applied after. */

#include "tree/tree.h"

typedef struct Manifest Manifest;

/* The descriptor and the name are borrowed for the manifest's life. */
int manifest_read(int fd, const char *name, Report *report, Manifest **ret, Error *error);
Manifest *manifest_free(Manifest *manifest);
DEFINE_CLEANUP(Manifest *, manifest_free);

/* `mtime` is for new entries whose line gives no time. */
int manifest_apply(Manifest *manifest, Tree *tree, int64_t mtime, Error *error);
