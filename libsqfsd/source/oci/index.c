/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The OCI layout. index.json lists descriptors, each of a manifest or of another index, and annotations on
 * the top ones give the tags. A manifest has descriptors of the configuration and the layers. Beside images,
 * an index may list attestations, signatures and other artifacts, which are passed over. */

#include <string.h>

#include "base/limits.h"
#include "source/oci/candidates.h"

#define DEPTH_MAX 8

typedef struct IndexWalk {
        OciStore *store;
        const Platform *wanted;
        OciCandidates found;
        size_t n_visited;
} IndexWalk;

static const char *type_of(JsonValue descriptor) {
        return json_text(json_member(descriptor, "mediaType")) ?: "";
}

static bool has_type(JsonValue descriptor, const char *oci_type, const char *docker_type) {
        const char *type = type_of(descriptor);

        return strcmp(type, oci_type) == 0 || strcmp(type, docker_type) == 0;
}

static bool is_index(JsonValue descriptor) {
        return has_type(descriptor, "application/vnd.oci.image.index.v1+json",
                        "application/vnd.docker.distribution.manifest.list.v2+json");
}

/* Cosign's signatures and attestations have an image's kind of configuration, and JSON for layers. */
static bool is_image(JsonValue manifest) {
        return has_type(json_member(manifest, "config"), "application/vnd.oci.image.config.v1+json",
                        "application/vnd.docker.container.image.v1+json") &&
               !strstr(type_of(json_item(json_member(manifest, "layers"), 0)), "+json");
}

static const char *annotation(JsonValue descriptor, const char *key) {
        return json_text(json_member(json_member(descriptor, "annotations"), key));
}

static bool may_be_image(JsonValue descriptor) {
        Platform platform = platform_from_json(json_member(descriptor, "platform"));

        if (annotation(descriptor, "vnd.docker.reference.type") ||
            annotation(descriptor, "io.containerd.manifest.subject") ||
            strcmp(platform.text, "unknown/unknown") == 0)
                return false;
        return is_index(descriptor) || has_type(descriptor, "application/vnd.oci.image.manifest.v1+json",
                                                "application/vnd.docker.distribution.manifest.v2+json");
}

static int
add_candidate(OciStore *store, JsonValue entry, const char *tag, OciCandidates *candidates, Error *error) {
        OciDescriptor descriptor;

        int r = oci_descriptor_parse(entry, oci_store_name(store), &descriptor, error);
        if (r < 0)
                return r;

        OciCandidate candidate = { tag, platform_from_json(json_member(entry, "platform")),
                                   descriptor.digest, true, entry };
        return array_append(candidates, candidate) < 0 ? error_oom(error) : 0;
}

int oci_index_list(OciStore *store, JsonValue index, OciCandidates *candidates, Error *error) {
        JsonValue entries = json_member(index, "manifests");
        int r = 0;

        for (size_t i = 0; r >= 0 && i < json_length(entries); i++) {
                JsonValue entry = json_item(entries, i);

                /* Docker's name is whole, where the other holds only its tag. */
                const char *tag = annotation(entry, "io.containerd.image.name")
                                          ?: annotation(entry, "org.opencontainers.image.ref.name");
                if (may_be_image(entry))
                        r = add_candidate(store, entry, tag, candidates, error);
        }
        return r;
}

static int open_descriptor(OciStore *store, JsonValue value, TarInput *ret, Error *error) {
        OciDescriptor descriptor;

        int r = oci_descriptor_parse(value, oci_store_name(store), &descriptor, error);
        return r < 0 ? r : oci_store_open_blob(store, &descriptor, ret, error);
}

static int read_descriptor(OciStore *store, JsonValue value, JsonValue *ret, Error *error) {
        TarInput file;

        int r = open_descriptor(store, value, &file, error);
        return r < 0 ? r : oci_store_parse(store, &file, ret, error);
}

/* A descriptor that is not valid counts as present, so that whoever opens it gives the error. */
static bool is_present(OciStore *store, JsonValue value) {
        OciDescriptor descriptor;

        return oci_descriptor_parse(value, "", &descriptor, NULL) < 0 ||
               oci_store_has_blob(store, &descriptor);
}

/* Completes a candidate from its manifest. Returns 0 if it is no image. */
static int inspect_manifest(OciStore *store, OciCandidate *candidate, Error *error) {
        JsonValue manifest, config;

        candidate->is_whole = is_present(store, candidate->entry);
        if (!candidate->is_whole && *candidate->platform.text)
                return 1;

        int r = read_descriptor(store, candidate->entry, &manifest, error);
        if (r < 0 || !is_image(manifest))
                return MIN(r, 0);

        candidate->config = json_text(json_member(json_member(manifest, "config"), "digest"));

        JsonValue layers = json_member(manifest, "layers");
        for (size_t i = 0; candidate->is_whole && i < json_length(layers); i++)
                candidate->is_whole = is_present(store, json_item(layers, i));
        if (*candidate->platform.text)
                return 1;

        r = read_descriptor(store, json_member(manifest, "config"), &config, error);
        if (r < 0)
                return r;

        candidate->platform = platform_from_json(config);
        return 1;
}

/* What is not asked for is not read, and so cannot fail the job. */
static bool is_ruled_out(const Platform *platform, const Platform *wanted) {
        return *wanted->text && *platform->text && strcmp(platform->text, wanted->text) != 0 &&
               !platform_is_variant_of(platform, wanted);
}

static int visit(IndexWalk *walk, OciCandidate candidate, unsigned depth, Error *error);

static int visit_index(IndexWalk *walk, const OciCandidate *index, unsigned depth, Error *error) {
        _cleanup_array_ OciCandidates entries = {};
        JsonValue document;

        int r = read_descriptor(walk->store, index->entry, &document, error);
        if (r >= 0)
                r = oci_index_list(walk->store, document, &entries, error);
        for (size_t i = 0; r >= 0 && i < entries.n; i++)
                r = visit(walk, entries.items[i], depth + 1, error);
        return r;
}

static int visit(IndexWalk *walk, OciCandidate candidate, unsigned depth, Error *error) {
        if (depth > DEPTH_MAX || ++walk->n_visited > LIMIT_MANIFESTS)
                return error_set(error, -E2BIG,
                                 "%s: the image's indexes are past the limit of %d entries, nested %d deep",
                                 oci_store_name(walk->store), LIMIT_MANIFESTS, DEPTH_MAX);
        if (is_index(candidate.entry))
                return visit_index(walk, &candidate, depth, error);

        int r = is_ruled_out(&candidate.platform, walk->wanted)
                        ? 1
                        : inspect_manifest(walk->store, &candidate, error);
        if (r <= 0)
                return r;
        return array_append(&walk->found, candidate) < 0 ? error_oom(error) : 0;
}

int oci_index_expand(OciStore *store, const Platform *wanted, OciCandidates *candidates, Error *error) {
        IndexWalk walk = { store, wanted };
        int r = 0;

        for (size_t i = 0; r >= 0 && i < candidates->n; i++)
                r = visit(&walk, candidates->items[i], 0, error);

        array_done(candidates);
        *candidates = walk.found;
        return r;
}

static int open_layer(OciStore *store, JsonValue descriptor, TarInput *ret, Error *error) {
        const char *type = type_of(descriptor);

        int r = open_descriptor(store, descriptor, ret, error);
        if (r >= 0 && strstr(type, "+encrypted"))
                return error_set(error, -EOPNOTSUPP,
                                 "%s is encrypted; 'skopeo copy --decryption-key' makes a plain copy",
                                 ret->name);
        /* Some builders leave the type empty. */
        if (r >= 0 && *type && !strstr(type, "tar"))
                return error_set(error, -EOPNOTSUPP, "%s is no layer of files: its type is %.200s",
                                 ret->name, type);
        return r;
}

int oci_index_open(OciStore *store, const OciCandidate *candidate, OciImage *image, Error *error) {
        JsonValue manifest;

        int r = read_descriptor(store, candidate->entry, &manifest, error);
        if (r < 0)
                return r;

        JsonValue layers = json_member(manifest, "layers");
        image->manifest_digest = candidate->digest;
        r = oci_image_reserve_layers(image, oci_store_name(store), json_length(layers), error);
        if (r >= 0)
                r = open_descriptor(store, json_member(manifest, "config"), &image->config, error);
        for (size_t i = 0; r >= 0 && i < image->layers.n; i++)
                r = open_layer(store, json_item(layers, i), &image->layers.items[i], error);
        return r;
}
