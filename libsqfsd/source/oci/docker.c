/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What "docker save" wrote before version 25, and skopeo and Podman still do. manifest.json lists images,
 * each with its tags and the paths of its configuration and layers. There is no manifest and no descriptor:
 * the configuration is named after its digest, and has the digests of the layers' plain tars. */

#include <string.h>

#include "base/limits.h"
#include "source/digest-check.h"
#include "source/oci/candidates.h"

/* From "HEX.json", "sha256:HEX" or "blobs/sha256/HEX". Leaves NULL for any other name. */
static int digest_from_path(OciStore *store, const char *path, const char **ret, Error *error) {
        const char *name = path + strlen(path);

        while (name > path && name[-1] != '/' && name[-1] != ':')
                name--;

        const char *digest = oci_store_format(store, "sha256:%.*s", (int) strcspn(name, "."), name);
        if (!digest)
                return error_oom(error);

        *ret = digest_text_is_valid(digest) ? digest : NULL;
        return 0;
}

static int open_named(OciStore *store, JsonValue path, TarInput *ret, Error *error) {
        if (!json_text(path))
                return error_set(error, -EBADMSG,
                                 "%s: manifest.json lacks the path of a configuration or a layer",
                                 oci_store_name(store));
        return oci_store_open_path(store, json_text(path), ret, error);
}

static int open_config(OciStore *store, const OciCandidate *candidate, TarInput *ret, Error *error) {
        int r = open_named(store, json_member(candidate->entry, "Config"), ret, error);

        ret->digest = candidate->digest;
        return r;
}

int docker_manifest_list(OciStore *store, JsonValue manifest, OciCandidates *candidates, Error *error) {
        if (json_length(json_member(manifest, "layers")) > 0)
                return error_set(error, -EOPNOTSUPP,
                                 "%s is in the dir format; 'skopeo copy dir:DIR oci:NEW' converts it",
                                 oci_store_name(store));

        for (size_t i = 0; i < json_length(manifest); i++) {
                OciCandidate candidate = { .is_whole = true, .entry = json_item(manifest, i) };
                JsonValue tags = json_member(candidate.entry, "RepoTags");

                candidate.config = json_text(json_member(candidate.entry, "Config"));
                int r = digest_from_path(store, candidate.config ?: "", &candidate.digest, error);
                if (r < 0)
                        return r;

                for (size_t j = 0; j == 0 || j < json_length(tags); j++) {
                        candidate.tag = json_text(json_item(tags, j));
                        if (array_append(candidates, candidate) < 0)
                                return error_oom(error);
                }
        }
        return 0;
}

int docker_manifest_expand(OciStore *store, OciCandidates *candidates, Error *error) {
        if (candidates->n > LIMIT_MANIFESTS)
                return error_set(error, -E2BIG, "%s: the image's entries are past the limit of %d",
                                 oci_store_name(store), LIMIT_MANIFESTS);

        for (size_t i = 0; i < candidates->n; i++) {
                TarInput file;
                JsonValue config;

                int r = open_config(store, &candidates->items[i], &file, error);
                if (r >= 0)
                        r = oci_store_parse(store, &file, &config, error);
                if (r < 0)
                        return r;
                candidates->items[i].platform = platform_from_json(config);
        }
        return 0;
}

static int open_layer(OciStore *store, JsonValue path, TarInput *ret, Error *error) {
        int r = open_named(store, path, ret, error);

        /* Elsewhere a layer's name may look like a digest and be none. */
        if (r >= 0 && strncmp(json_text(path), "blobs/sha256/", strlen("blobs/sha256/")) == 0)
                r = digest_from_path(store, json_text(path), &ret->digest, error);
        return r;
}

int docker_manifest_open(OciStore *store, const OciCandidate *candidate, OciImage *image, Error *error) {
        JsonValue layers = json_member(candidate->entry, "Layers");

        int r = oci_image_reserve_layers(image, oci_store_name(store), json_length(layers), error);
        if (r >= 0)
                r = open_config(store, candidate, &image->config, error);
        for (size_t i = 0; r >= 0 && i < image->layers.n; i++)
                r = open_layer(store, json_item(layers, i), &image->layers.items[i], error);
        return r;
}
