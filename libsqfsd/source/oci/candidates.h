/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The images that a store offers, and the choice of one. */

#include "source/oci/image.h"
#include "source/oci/names.h"
#include "source/oci/store.h"

typedef struct OciCandidate {
        const char *tag; /* or NULL */
        Platform platform;
        const char *digest; /* of its manifest or, lacking one, its configuration; may be NULL */
        bool is_whole;      /* all of its blobs are there; assumed if nothing depends on it */

        JsonValue entry; /* its descriptor in an index, or its entry in manifest.json */

        /* The digest or path of its configuration, once known. That names the layers' plain tars, so those
         * who share it differ only in how they are compressed. */
        const char *config;
} OciCandidate;

typedef ARRAY(OciCandidate) OciCandidates;

/* These add each of the store's top entries once for each of its names. index.c and docker.c have the
 * formats. */
int oci_index_list(OciStore *store, JsonValue index, OciCandidates *candidates, Error *error);
int docker_manifest_list(OciStore *store, JsonValue manifest, OciCandidates *candidates, Error *error);

/* These replace the entries with the images below them, and find the platforms of those. */
int oci_index_expand(OciStore *store, const Platform *wanted, OciCandidates *candidates, Error *error);
int docker_manifest_expand(OciStore *store, OciCandidates *candidates, Error *error);

/* These open the configuration and the layers of one. */
int oci_index_open(OciStore *store, const OciCandidate *candidate, OciImage *image, Error *error);
int docker_manifest_open(OciStore *store, const OciCandidate *candidate, OciImage *image, Error *error);

bool candidates_have_tag(const OciCandidates *candidates, const char *tag);

/* Keeps the entries that have the tag. With none given, they must not differ in their tags. */
int candidates_choose_tag(const char *name, const char *tag, OciCandidates *candidates, Error *error);

/* Leaves exactly one, or fails. `wanted` may be empty. */
int candidates_choose_platform(const char *name,
                               const Platform *wanted,
                               OciCandidates *candidates,
                               Error *error);
