/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The files of a saved container image: in a directory, or in a tar that is read where it lies. */

#include "base/json-reader.h"
#include "source/layers.h"

/* What names a blob. The text is borrowed. */
typedef struct OciDescriptor {
        const char *digest; /* valid */
        uint64_t size;
} OciDescriptor;

typedef struct OciStore OciStore;

/* The source owns the store, and so whatever the store hands out. Errors from the rest name the store. */
int oci_store_new(Source *source, int fd, const char *name, OciStore **ret, Error *error);
const char *oci_store_name(const OciStore *store);

/* Fails with -ENOENT if the store has no such file. */
int oci_store_open_path(OciStore *store, const char *path, TarInput *ret, Error *error);

/* The same, and checks the size. The digest is left in `ret` for whoever reads the blob. */
int oci_store_open_blob(OciStore *store, const OciDescriptor *descriptor, TarInput *ret, Error *error);
bool oci_store_has_blob(OciStore *store, const OciDescriptor *descriptor);

/* Reads a file that one of the above has opened, and checks its digest, if it has one. */
int oci_store_parse(OciStore *store, const TarInput *file, JsonValue *ret, Error *error);

/* A copy that lasts as long as the store, or NULL. */
_printf_(2, 3) const char *oci_store_format(OciStore *store, const char *format, ...);

/* `where` names the document. */
int oci_descriptor_parse(JsonValue value, const char *where, OciDescriptor *ret, Error *error);
