/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A wrapper is read from the outside in, as layers that each narrow the region that holds the image. It is
 * rebuilt from the inside out: each layer's new end follows from the new end of what it holds. */

#include "wrapper/gap.h"
#include "wrapper/layer.h"

#define LAYERS_MAX 16

/* How far before the image a header is looked for. It has to span a kernel. */
#define SEARCH_DISTANCE MIB(32)
#define MAGIC_SIZE 4

#define SIZE_UNLIMITED (UINT64_C(1) << 62)

/* A trailer comes first, since it covers whatever starts the file. */
static const LayerType *const layer_types[] = {
        &layer_fwx0, &layer_trx, &layer_uimage,   &layer_fit,
        &layer_ubi,  &layer_tar, &layer_appimage, &layer_partitions,
};

struct Wrapper {
        WrapperSource source;

        /* Those that hold the image, outermost first. gaps[i] follows layers[i], and the last gap the image.
         */
        Layer layers[LAYERS_MAX];
        Gap gaps[LAYERS_MAX + 1];
        size_t n_layers;

        const char *kinds[LAYERS_MAX + 3];
        size_t n_kinds;
        const char *refusal;
        bool unknown, is_signed;
};

typedef struct Plan {
        LayerPlan layers[LAYERS_MAX];
        Span gaps[LAYERS_MAX + 1];
} Plan;

static void add_kind(Wrapper *wrapper, const char *kind) {
        for (size_t i = 0; i < wrapper->n_kinds; i++)
                if (strcmp(wrapper->kinds[i], kind) == 0)
                        return;

        assert(wrapper->n_kinds < ELEMENTSOF(wrapper->kinds));
        wrapper->kinds[wrapper->n_kinds++] = kind;
}

static void add_unknown(Wrapper *wrapper) {
        if (wrapper->n_layers > 0 && wrapper->layers[wrapper->n_layers - 1].opaque)
                return;

        wrapper->unknown = true;
        add_kind(wrapper, "unknown");
}

static bool holds_image(const Layer *layer) {
        return layer->inner.end > 0;
}

static int detect(const LayerType *type, const Surroundings *at, Layer *ret, Error *error) {
        *ret = (Layer){ .type = type,
                        .name = type->name,
                        .unit = 1,
                        .inner_limit = UINT64_MAX,
                        .growth_max = SIZE_UNLIMITED };
        return type->detect(at, ret, error);
}

typedef struct Search {
        const Surroundings *at;
        Layer *found;
        uint32_t window; /* the last bytes seen */
        unsigned n_tried;
        bool ends_magic[256];
} Search;

/* Enough for the headers of all UBI blocks within reach, and a bound on what a file of magics can cost. */
#define SEARCH_TRIES 4096

static int search_piece(void *state, uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        Search *search = state;

        for (size_t i = 0; i < size; i++) {
                search->window = search->window << 8 | bytes[i];
                if (!search->ends_magic[bytes[i]])
                        continue;

                for (size_t j = 0; j < ELEMENTSOF(layer_types); j++) {
                        const LayerType *type = layer_types[j];
                        if (!type->magic || search->window != type->magic ||
                            search->n_tried++ >= SEARCH_TRIES)
                                continue;

                        Surroundings at = *search->at;
                        at.region.start = offset + i + 1 - MAGIC_SIZE;

                        int r = detect(type, &at, search->found, error);
                        if (r < 0 || (r > 0 && holds_image(search->found)))
                                return r;
                }
        }
        return 0;
}

/* Returns 1 with a layer that starts the region, or else with one further on that holds the image. */
static int find_layer(const Surroundings *at, Layer *ret, Error *error) {
        for (size_t i = 0; i < ELEMENTSOF(layer_types); i++) {
                int r = detect(layer_types[i], at, ret, error);
                if (r != 0)
                        return r;
        }

        Search search = { at, ret };
        for (size_t i = 0; i < ELEMENTSOF(layer_types); i++)
                search.ends_magic[layer_types[i]->magic & 0xff] |= layer_types[i]->magic != 0;

        Span before = { at->region.start, at->image.start };
        before.start = before.end - MIN(span_size(before), SEARCH_DISTANCE);
        return file_visit(at->file, before, search_piece, &search, error);
}

static int add_gap(Wrapper *wrapper, Span content, Span region, Error *error) {
        const Layer *outer = wrapper->n_layers > 0 ? &wrapper->layers[wrapper->n_layers - 1] : NULL;
        Gap *gap = &wrapper->gaps[wrapper->n_layers];

        int r = gap_read(&wrapper->source.file, content, region, gap, error);
        if (r < 0)
                return r;

        gap->never_shrinks |= outer && outer->never_shrinks;
        gap->never_grows =
                (gap->fills_partition && !(outer && outer->sized)) || (!outer && wrapper->source.fixed_size);
        if (gap->erase_sizes)
                add_kind(wrapper, "deadc0de");
        if (!gap_has_foreign_data(gap))
                return 0;

        r = verity_detect(&wrapper->source.file, (Span){ gap->foreign, region.end }, error);
        if (r > 0) {
                add_kind(wrapper, "dm-verity");
                wrapper->refusal =
                        "a dm-verity hash tree follows the image, and the root hash that vouches for it is kept elsewhere";
        } else
                add_unknown(wrapper);
        return r;
}

/* A layer that ends before the image may be followed by padding. */
static int step_over(const Layer *layer, Surroundings *at, Error *error) {
        Span rest = { layer->span.end, at->image.start };

        int r = file_skip(at->file, &rest, 0, error);
        if (r >= 0)
                r = file_skip(at->file, &rest, 0xff, error);
        at->region.start = rest.start;
        return r;
}

static int step_into(Wrapper *wrapper, const Layer *layer, Surroundings *at, Error *error) {
        assert(span_contains(at->region, layer->span) && span_contains(layer->span, layer->inner));

        int r = add_gap(wrapper, layer->span, at->region, error);
        wrapper->layers[wrapper->n_layers++] = *layer;
        at->region = layer->inner;

        if (!span_contains(layer->inner, at->image) && !wrapper->refusal)
                wrapper->refusal = "the sizes in the wrapper's header do not agree with the image's own";
        return r;
}

static int read_layers(Wrapper *wrapper, Error *error) {
        const WrapperSource *source = &wrapper->source;
        Surroundings at = {
                &source->file,
                { 0, source->file_size },
                { source->image_offset, source->image_offset + source->image_size },
        };

        for (size_t i = 0;; i++) {
                Layer layer;

                int r = find_layer(&at, &layer, error);
                if (r < 0)
                        return r;
                if (r == 0)
                        break;
                if (i == LAYERS_MAX) {
                        wrapper->refusal = "the wrapper has more than 16 layers";
                        return 0;
                }

                if (layer.span.start > at.region.start || layer.doubtful)
                        add_unknown(wrapper);
                add_kind(wrapper, layer.name);
                wrapper->is_signed |= layer.is_signed;
                wrapper->refusal = wrapper->refusal ?: layer.refusal;

                r = holds_image(&layer) ? step_into(wrapper, &layer, &at, error)
                                        : step_over(&layer, &at, error);
                if (r < 0 || !span_contains(at.region, at.image))
                        return r;
        }

        if (at.region.start < at.image.start)
                add_unknown(wrapper);
        return add_gap(wrapper, at.image, at.region, error);
}

int wrapper_open(const WrapperSource *source, Wrapper **ret, Error *error) {
        if (source->image_size == 0 || source->file_size >= SIZE_UNLIMITED ||
            source->image_offset > source->file_size ||
            source->image_size > source->file_size - source->image_offset)
                return error_set(error, -ENODATA, "%s: the image does not lie within the file",
                                 source->name);

        _cleanup_(wrapper_freep) Wrapper *wrapper = calloc(1, sizeof(*wrapper));
        if (!wrapper)
                return error_oom(error);
        wrapper->source = *source;

        int r = read_layers(wrapper, error);
        if (r < 0)
                return r;

        /* A length in a header that is not understood stays right for as long as the size does not change.
         */
        for (size_t i = 0; i <= wrapper->n_layers; i++)
                wrapper->gaps[i].never_shrinks |= wrapper->unknown;

        *ret = TAKE_PTR(wrapper);
        return 0;
}

Wrapper *wrapper_free(Wrapper *wrapper) {
        free(wrapper);
        return NULL;
}

const char *wrapper_kind(const Wrapper *wrapper, size_t index) {
        return index < wrapper->n_kinds ? wrapper->kinds[index] : NULL;
}

const char *wrapper_refusal(const Wrapper *wrapper) {
        return wrapper->refusal;
}

/* Returns false if the image does not fit. */
static bool make_plan(const Wrapper *wrapper, uint64_t image_size, Plan *ret) {
        uint64_t end = wrapper->source.image_offset + image_size;

        for (size_t i = wrapper->n_layers;; i--) {
                ret->gaps[i].start = end;
                if (!gap_plan(&wrapper->gaps[i], end, &ret->gaps[i].end))
                        return false;
                if (i == 0)
                        return true;

                const Layer *layer = &wrapper->layers[i - 1];
                uint64_t inner_end = ret->gaps[i].end,
                         rest = align_from(inner_end, layer->unit, layer->rest);
                if (inner_end > layer->inner_limit)
                        return false;

                end = rest + (layer->span.end - layer->rest);
                ret->layers[i - 1] = (LayerPlan){ inner_end, rest, end };
        }
}

uint64_t wrapper_capacity(const Wrapper *wrapper) {
        uint64_t fits = 0, too_large = SIZE_UNLIMITED;
        Plan plan;

        if (wrapper->refusal)
                return 0;
        if (make_plan(wrapper, too_large, &plan))
                return UINT64_MAX;

        while (too_large - fits > 1) {
                uint64_t size = fits + (too_large - fits) / 2;
                *(make_plan(wrapper, size, &plan) ? &fits : &too_large) = size;
        }
        return fits;
}

static int check_refusal(const Wrapper *wrapper, Error *error) {
        if (!wrapper->refusal)
                return 0;
        return error_set(error, -EOPNOTSUPP, "%s cannot be updated: %s; --image-only writes the image alone",
                         wrapper->source.name, wrapper->refusal);
}

int wrapper_check(const Wrapper *wrapper, bool in_place, Report *report, Error *error) {
        const char *name = wrapper->source.name;

        int r = check_refusal(wrapper, error);
        if (r < 0)
                return r;
        if (wrapper->unknown && in_place)
                return error_set(
                        error, -EOPNOTSUPP,
                        "%s has an unknown wrapper, whose checksum or signature may become wrong, so it is not overwritten in place; name another output",
                        name);

        if (wrapper->unknown)
                r = report_warn(report, "unknown-wrapper",
                                "the wrapper is unknown, so a checksum or signature in it may now be wrong",
                                name, error);
        if (r >= 0 && wrapper->is_signed)
                r = report_warn(report, "stale-signature",
                                "the wrapper's signature or digest no longer matches", name, error);
        return r;
}

static int plan_or_refuse(const Wrapper *wrapper, uint64_t image_size, Plan *ret, Error *error) {
        if (!make_plan(wrapper, image_size, ret)) {
                uint64_t capacity = wrapper_capacity(wrapper);
                return error_set(error, -EFBIG,
                                 "the new image does not fit into %s: it is %" PRIu64
                                 " bytes over the %" PRIu64
                                 " that there is room for; remove files, or try --preset small",
                                 wrapper->source.name, image_size - capacity, capacity);
        }

        for (size_t i = 0; i < wrapper->n_layers; i++) {
                const Layer *layer = &wrapper->layers[i];
                uint64_t limit = layer->span.end + layer->growth_max;

                if (ret->layers[i].end > limit)
                        return error_set(error, -EFBIG,
                                         "the new image does not fit into %s: it is %" PRIu64
                                         " bytes over what a %s header can describe",
                                         wrapper->source.name, ret->layers[i].end - limit, layer->name);
        }
        return 0;
}

static int rebuild_layer(const Layer *layer,
                         const LayerPlan *plan,
                         const WrapperFile *input,
                         const WrapperFile *output,
                         Error *error) {
        int r = file_fill(output, (Span){ plan->inner_end, plan->rest }, 0, error);
        if (r >= 0)
                r = file_copy(input, (Span){ layer->rest, layer->span.end }, output, plan->rest, error);
        if (r >= 0 && layer->type->update)
                r = layer->type->update(layer, plan, output, error);
        return r;
}

int wrapper_rebuild(const Wrapper *wrapper,
                    const WrapperFile *output,
                    uint64_t image_size,
                    uint64_t *ret_size,
                    Error *error) {
        const WrapperFile *input = &wrapper->source.file;
        Plan plan;

        int r = check_refusal(wrapper, error);
        if (r >= 0)
                r = plan_or_refuse(wrapper, image_size, &plan, error);
        if (r < 0)
                return r;

        r = file_copy(input, (Span){ 0, wrapper->source.image_offset }, output, 0, error);
        for (size_t i = wrapper->n_layers + 1; r >= 0 && i-- > 0;) {
                r = gap_write(&wrapper->gaps[i], input, plan.gaps[i], output, error);
                if (r >= 0 && i > 0)
                        r = rebuild_layer(&wrapper->layers[i - 1], &plan.layers[i - 1], input, output,
                                          error);
        }
        if (r < 0)
                return r;

        *ret_size = plan.gaps[0].end;
        return 0;
}
