/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* U-Boot's FIT is a device tree with a node under /images for each part: a kernel, a tree, a file system. A
 * part's bytes are embedded, as its "data" property, or external: "data-size" bytes at "data-position" from
 * the tree's start, or at "data-offset" from its end. Subnodes hold the part's hashes and signatures.
 *
 * The tree is never laid out anew, because the image must not move. `detect` notes where the numbers lie
 * that depend on the size of the image's part, and where that part's hashes lie. `update` writes only those.
 */

#include <libfdt.h>

#include "base/array.h"
#include "wrapper/device-tree.h"
#include "wrapper/fit-hash.h"
#include "wrapper/layer.h"

#define TREE_SIZE_MAX MIB(256) /* it is read into memory, with its embedded parts */
#define PARTS_MAX 1024
#define HASHES_MAX 8 /* of one part */
#define ALIGNMENT_MAX KIB(64)

/* Every stray magic before the image is followed up. Only a tree of external parts matters there, and such a
 * tree is small. */
#define STRAY_TREE_SIZE_MAX KIB(128)

/* All fields are given by their offset in the old file. */
typedef struct FitState {
        uint64_t size_field;
        ARRAY(uint64_t) shifted_fields; /* 32-bit numbers that change by as much as the rest moves */
        struct {
                const FitHash *hash;
                uint64_t field;
        } hashes[HASHES_MAX];
        size_t n_hashes;
} FitState;

typedef struct FitPart {
        int node;
        Span data;
        uint64_t size_field, place_field; /* the latter is 0 for an embedded part */
        bool counts_from_tree_end;
} FitPart;

/* A FIT while it is being detected. */
typedef struct Fit {
        const LayerProbe *probe;
        WrapperLayer *layer;
        uint8_t *tree;
        Span tree_span;
        ARRAY(FitPart) parts;
        const FitPart *holder; /* the part that the image starts in */
} Fit;

static void fit_done(Fit *fit) {
        free(fit->tree);
        array_done(&fit->parts);
}

static void fit_state_done(void *state) {
        array_done(&((FitState *) state)->shifted_fields);
}

static uint64_t offset_of(const Fit *fit, const uint8_t *in_tree) {
        return fit->tree_span.start + (in_tree - fit->tree);
}

static const uint8_t *get_cell(const Fit *fit, int node, const char *property) {
        int length;
        const uint8_t *cell = fdt_getprop(fit->tree, node, property, &length);

        return cell && length == 4 ? cell : NULL;
}

static const char *get_string(const Fit *fit, int node, const char *property) {
        return fdt_stringlist_get(fit->tree, node, property, 0, NULL) ?: "";
}

/* U-Boot knows hash and signature nodes by how their names begin. One without a value was never filled in.
 */
static bool is_filled_in(const Fit *fit, int node, const char *kind) {
        return strncmp(fdt_get_name(fit->tree, node, NULL) ?: "", kind, strlen(kind)) == 0 &&
               fdt_getprop(fit->tree, node, "value", NULL);
}

/* Returns false for a node without data. The order of preference is U-Boot's. */
static bool locate_part(const Fit *fit, int node, FitPart *ret) {
        const uint8_t *position = get_cell(fit, node, "data-position"),
                      *size = get_cell(fit, node, "data-size"),
                      *place = position ?: get_cell(fit, node, "data-offset");
        uint64_t start = fit->tree_span.start;

        if (place && size) {
                start = (position ? start : align_from(fit->tree_span.end, 4, start)) + peek_be32(place);
                *ret = (FitPart){ node,
                                  { start, start + peek_be32(size) },
                                  offset_of(fit, size),
                                  offset_of(fit, place),
                                  !position };
                return true;
        }

        int length;
        const uint8_t *data = fdt_getprop(fit->tree, node, "data", &length);
        if (!data)
                return false;

        start = offset_of(fit, data);
        *ret = (FitPart){ node,
                          { start, start + length },
                          start - sizeof(struct fdt_property) + offsetof(struct fdt_property, len) };
        return true;
}

/* Lists the parts, and widens the layer's span to take them in. */
static int list_parts(Fit *fit, Error *error) {
        WrapperLayer *layer = fit->layer;
        int images = fdt_subnode_offset(fit->tree, 0, "images"), node;
        uint64_t total = 0;
        FitPart part;

        if (images < 0)
                return 0;

        fdt_for_each_subnode(node, fit->tree, images) {
                if (!locate_part(fit, node, &part))
                        continue;
                if (fit->parts.n == PARTS_MAX) {
                        layer->refusal = "its FIT has more than 1024 images";
                        return 0;
                }
                if (array_append(&fit->parts, part) < 0)
                        return error_oom(error);

                total += span_size(part.data);
                layer->span.end = MAX(layer->span.end, part.data.end);
                if (part.place_field && part.data.start < fit->tree_span.end)
                        layer->damage = "an external image of the FIT lies inside its tree";
        }

        /* Parts may share their bytes, but each is hashed by itself. */
        if (total / 4 > span_size(layer->span))
                layer->refusal = "the images of its FIT overlap";

        for (size_t i = 0; i < fit->parts.n; i++)
                if (span_contains(fit->parts.items[i].data,
                                  (Span){ fit->probe->image.start, fit->probe->image.start + 1 }))
                        fit->holder = &fit->parts.items[i];
        return 0;
}

static int check_hash(const Fit *fit, const FitPart *part, int node, Error *error) {
        const FitHash *hash = fit_hash_find(get_string(fit, node, "algo"));
        FitState *state = fit->layer->state;
        uint8_t computed[DIGEST_SIZE_MAX];
        int length;
        const uint8_t *stored = fdt_getprop(fit->tree, node, "value", &length);

        if (!hash) {
                if (part == fit->holder)
                        fit->layer->refusal =
                                "its FIT has a hash whose algorithm is unknown, or needs libcrypto";
                return 0;
        }

        int r = fit_hash_compute(hash, fit->probe->file, part->data, computed, error);
        if (r < 0)
                return r;

        if (!stored || (size_t) length != hash->size || memcmp(stored, computed, hash->size) != 0)
                fit->layer->damage = "a hash in the FIT does not match";
        else if (part == fit->holder) {
                state->hashes[state->n_hashes].hash = hash;
                state->hashes[state->n_hashes++].field = offset_of(fit, stored);
        }
        return 0;
}

static int check_hashes(const Fit *fit, const FitPart *part, Error *error) {
        unsigned n = 0;
        int node;

        fdt_for_each_subnode(node, fit->tree, part->node) {
                if (!is_filled_in(fit, node, "hash"))
                        continue;
                if (++n > HASHES_MAX) {
                        fit->layer->refusal = "an image in its FIT has more than 8 hashes";
                        return 0;
                }

                int r = check_hash(fit, part, node, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* A configuration's signature lists the nodes that it covers. Where parts lie is left out of it. */
static bool signs_holder(const Fit *fit, int signature) {
        const char *name = fdt_get_name(fit->tree, fit->holder->node, NULL) ?: "";
        int length;
        const char *paths = fdt_getprop(fit->tree, signature, "hashed-nodes", &length);

        if (!paths || length == 0 || paths[length - 1] != '\0')
                return true;
        for (const char *path = paths; path < paths + length; path += strlen(path) + 1)
                if (strncmp(path, "/images/", strlen("/images/")) == 0 &&
                    strcmp(path + strlen("/images/"), name) == 0)
                        return true;
        return false;
}

static const char *find_signature(const Fit *fit) {
        int configurations = fdt_subnode_offset(fit->tree, 0, "configurations"), configuration, node;

        fdt_for_each_subnode(node, fit->tree, fit->holder->node) if (
                is_filled_in(fit, node, "signature")) return "the signature of the image in its FIT";
        if (configurations < 0)
                return NULL;

        fdt_for_each_subnode(configuration, fit->tree, configurations) fdt_for_each_subnode(
                node, fit->tree,
                configuration) if (is_filled_in(fit, node, "signature") &&
                                   signs_holder(fit,
                                                node)) return "the signature of a configuration in its FIT";
        return NULL;
}

/* The remainder of the tree follows the part, at the next multiple of four. */
static int plan_embedded(const Fit *fit, Error *error) {
        static const size_t fields[] = { offsetof(struct fdt_header, totalsize),
                                         offsetof(struct fdt_header, off_dt_strings),
                                         offsetof(struct fdt_header, size_dt_struct) };
        WrapperLayer *layer = fit->layer;
        FitState *state = layer->state;

        if (fdt_off_mem_rsvmap(fit->tree) > fdt_off_dt_struct(fit->tree) ||
            fdt_off_dt_struct(fit->tree) + fdt_size_dt_struct(fit->tree) > fdt_off_dt_strings(fit->tree))
                layer->refusal = "the blocks of its FIT are not in the usual order";

        layer->unit = 4;
        layer->rest = align_from(layer->inner.end, 4, layer->span.start);
        for (size_t i = 0; i < ELEMENTSOF(fields); i++)
                if (array_append(&state->shifted_fields, layer->span.start + fields[i]) < 0)
                        return error_oom(error);
        return 0;
}

/* The alignment that mkimage was given is not recorded, so it is what the parts' offsets have in common.
 * mkimage pads the last part too. */
static int plan_external(const Fit *fit, Error *error) {
        WrapperLayer *layer = fit->layer;
        uint64_t bits = ALIGNMENT_MAX, next = UINT64_MAX;

        for (const FitPart *part = fit->parts.items; part < fit->parts.items + fit->parts.n; part++) {
                if (!part->place_field)
                        continue;
                bits |= part->data.start - layer->span.start;
                if (part != fit->holder && part->data.start >= layer->inner.end)
                        next = MIN(next, part->data.start);
        }

        layer->unit = bits & -bits;
        if (next != UINT64_MAX)
                return layer_align_rest(fit->probe, layer, next, error);

        next = align_from(layer->inner.end, layer->unit, layer->span.start);
        int r = layer_align_rest(fit->probe, layer, MIN(next, fit->probe->region.end), error);
        if (layer->rest != next)
                layer->unit = 1;
        layer->rest = layer->span.end = layer->unit > 1 ? next : layer->inner.end;
        return r;
}

static int plan_update(const Fit *fit, Error *error) {
        const FitPart *holder = fit->holder;
        WrapperLayer *layer = fit->layer;
        FitState *state = layer->state;
        const char *compression = get_string(fit, holder->node, "compression");

        /* What starts the part is the compressed stream itself, or an image under a wrong label. Anything
         * further in may only show through the compression. */
        if (*compression && strcmp(compression, "none") != 0 &&
            fit->probe->image.start != holder->data.start)
                layer->refusal = "its FIT says that the part with the image is compressed";

        state->size_field = holder->size_field;
        layer->inner = holder->data;
        layer->signature = (LayerSignature){ find_signature(fit), "sign it again with mkimage -F -k" };

        int r = holder->place_field ? plan_external(fit, error) : plan_embedded(fit, error);
        if (r < 0)
                return r;
        layer->growth_max = INT32_MAX - MIN(span_size(layer->span), (uint64_t) INT32_MAX);

        for (const FitPart *part = fit->parts.items; part < fit->parts.items + fit->parts.n; part++) {
                if (part == holder || part->data.end <= layer->inner.start)
                        continue;
                if (part->data.start < layer->inner.end)
                        layer->refusal = "the images of its FIT overlap";

                /* A tree that grows takes along what counts from its end. */
                if (part->place_field && (holder->place_field || !part->counts_from_tree_end) &&
                    array_append(&state->shifted_fields, part->place_field) < 0)
                        return error_oom(error);
        }
        return 0;
}

/* U-Boot hands the kernel one of the FIT's trees. Only without any does a tree inside the kernel count. */
static int find_limit(const Fit *fit, Error *error) {
        static const char *const types[] = { "flat_dt", "kernel" };
        FirmwarePartition partition = {};

        for (size_t i = 0; i < ELEMENTSOF(types) && partition.n_bytes == 0; i++)
                for (size_t j = 0; j < fit->parts.n; j++) {
                        const FitPart *part = &fit->parts.items[j];
                        if (part == fit->holder ||
                            strcmp(get_string(fit, part->node, "type"), types[i]) != 0)
                                continue;

                        int r = firmware_partition_search(&partition, fit->probe->file, part->data, error);
                        if (r < 0)
                                return r;
                }

        fit->layer->limit = firmware_partition_limit(&partition, fit->tree_span.start);
        return 0;
}

/* For a sound tree. Returns as `detect` does. */
static int examine(Fit *fit, Error *error) {
        const LayerProbe *probe = fit->probe;
        WrapperLayer *layer = fit->layer;

        int r = list_parts(fit, error);
        if (r < 0)
                return r;
        if (layer->span.end <= probe->image.start && probe->is_search)
                return 0;
        if (layer->span.end > probe->region.end)
                return layer_damaged(probe, layer, "an image of the FIT passes the end of the file");
        if (layer->damage || layer->refusal)
                return layer_refuse(probe, layer, layer->refusal);
        if (!fit->holder && layer->span.end > probe->image.start)
                return layer_refuse(probe, layer, "the image lies inside a FIT that does not list it");

        for (size_t i = 0; r >= 0 && i < fit->parts.n; i++)
                r = check_hashes(fit, &fit->parts.items[i], error);
        if (r >= 0 && fit->holder)
                r = plan_update(fit, error);
        if (r >= 0 && layer_may_search_limit(probe, layer))
                r = find_limit(fit, error);
        return r < 0 ? r : 1;
}

static int fit_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        _cleanup_(fit_done) Fit fit = { probe, layer };
        uint64_t start = probe->region.start;
        struct fdt_header header;

        int r = file_peek(probe->file, (Span){ start, probe->image.start }, &header, sizeof(header), error);
        if (r <= 0 || fdt_magic(&header) != FDT_MAGIC || fdt_version(&header) != 17)
                return MIN(r, 0);

        size_t size = fdt_totalsize(&header);
        layer->span = fit.tree_span = (Span){ start, start + size };
        bool ends_before = layer->span.end <= probe->image.start;

        if (size < sizeof(header) || layer->span.end > probe->region.end)
                return probe->is_search ? 0 : layer_damaged(probe, layer, "the FIT's length is wrong");
        if (probe->is_search && ends_before && size > STRAY_TREE_SIZE_MAX)
                return 0;
        if (size > TREE_SIZE_MAX)
                return layer_refuse(
                        probe, layer,
                        "the tree of its FIT, with the images embedded in it, is larger than 256 MiB");

        fit.tree = malloc(size);
        if (!fit.tree)
                return error_oom(error);
        r = file_read(probe->file, start, fit.tree, size, error);
        if (r < 0)
                return r;

        if (device_tree_is_sound(fit.tree, size))
                return examine(&fit, error);
        return probe->is_search && ends_before ? 0
                                               : layer_damaged(probe, layer, "the FIT's tree is malformed");
}

static uint64_t new_offset(const WrapperLayer *layer, const LayerPlan *plan, uint64_t old) {
        return old >= layer->rest ? old + plan->rest - layer->rest : old;
}

static int
fit_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const FitState *state = layer->state;
        Span data = { layer->inner.start, plan->inner_end };
        uint8_t value[DIGEST_SIZE_MAX];

        poke_be32(value, span_size(data));
        int r = file_write(output, state->size_field, value, 4, error);

        for (size_t i = 0; r >= 0 && i < state->shifted_fields.n; i++) {
                uint64_t field = new_offset(layer, plan, state->shifted_fields.items[i]);

                r = file_read(output, field, value, 4, error);
                poke_be32(value, peek_be32(value) + plan->rest - layer->rest);
                if (r >= 0)
                        r = file_write(output, field, value, 4, error);
        }

        for (size_t i = 0; r >= 0 && i < state->n_hashes; i++) {
                const FitHash *hash = state->hashes[i].hash;

                r = fit_hash_compute(hash, output, data, value, error);
                if (r >= 0)
                        r = file_write(output, new_offset(layer, plan, state->hashes[i].field), value,
                                       hash->size, error);
        }
        return r;
}

const LayerType layer_fit = {
        .name = "fit",
        .magic = FDT_MAGIC,
        .detect = fit_detect,
        .update = fit_update,
        .state_size = sizeof(FitState),
        .state_done = fit_state_done,
};
