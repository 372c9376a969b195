/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Works out what surrounds an image in a firmware file, and builds it again around an image of another size.
 *
 * Vendors nest formats freely: a TRX inside an OpenWrt sysupgrade file, say. So no file format is known as a
 * whole. A wrapper is a stack of layers (layer.h), and after each layer, as after the image, comes a gap of
 * padding (gap.h):
 *
 *     | header 0 | header 1 | image | gaps[2] | rest of layer 1 | gaps[1] | rest of layer 0 | gaps[0] |
 *
 * Reading goes from the outside in. The region starts as the whole file, and each kind in `layer_types` is
 * asked whether it starts there. One that holds the image narrows the region to its inner part; one that
 * ends before the image is stepped over. Bytes that no kind explains make the wrapper "unknown": they are
 * kept, but a checksum among them may go stale, so the user is warned.
 *
 * Rebuilding goes from the inside out, since each layer's new end, and its checksum, follow from what it
 * holds. All new offsets are planned first, so an image that does not fit is refused before a write here.
 *
 * The image never moves, nor does anything before it, nor data that is not understood. */

#include "wrapper/gap.h"
#include "wrapper/layer.h"

#define LAYERS_MAX 16

/* How far before the image a header is looked for. It has to span a kernel. */
#define SEARCH_DISTANCE MIB(32)
#define MAGIC_SIZE 4

/* Larger than any file, yet sums of a few such sizes do not overflow. */
#define SIZE_UNLIMITED (UINT64_C(1) << 62)

/* Every kind of layer, in the order in which they are tried. fwx0 is first because it is a trailer, whose
 * checksum covers whichever other kind starts the file. */
static const LayerType *const layer_types[] = {
        &layer_fwx0, &layer_trx, &layer_uimage,   &layer_fit,
        &layer_ubi,  &layer_tar, &layer_appimage, &layer_partitions,
};

struct Wrapper {
        WrapperSource source;

        /* The layers that hold the image, outermost first. gaps[i] follows layers[i], and gaps[n_layers]
         * follows the image. */
        WrapperLayer layers[LAYERS_MAX];
        Gap gaps[LAYERS_MAX + 1];
        size_t n_layers;

        const char *kinds[LAYERS_MAX + 3]; /* the layers, "deadc0de", "dm-verity" and "unknown" */
        size_t n_kinds;
        const char *refusal;
        bool unknown, is_signed;
};

/* Where everything lies around a new image. */
typedef struct WrapperPlan {
        LayerPlan layers[LAYERS_MAX];
        Span gaps[LAYERS_MAX + 1];
} WrapperPlan;

static void add_kind(Wrapper *wrapper, const char *kind) {
        for (size_t i = 0; i < wrapper->n_kinds; i++)
                if (strcmp(wrapper->kinds[i], kind) == 0)
                        return;

        assert(wrapper->n_kinds < ELEMENTSOF(wrapper->kinds));
        wrapper->kinds[wrapper->n_kinds++] = kind;
}

static void mark_unknown(Wrapper *wrapper) {
        if (wrapper->n_layers > 0 && wrapper->layers[wrapper->n_layers - 1].expects_other_data)
                return;

        wrapper->unknown = true;
        add_kind(wrapper, "unknown");
}

static bool holds_image(const WrapperLayer *layer) {
        return layer->inner.end > 0;
}

static int detect(const LayerType *type, const LayerProbe *probe, WrapperLayer *ret, Error *error) {
        *ret = (WrapperLayer){ .type = type,
                               .name = type->name,
                               .unit = 1,
                               .inner_limit = UINT64_MAX,
                               .growth_max = SIZE_UNLIMITED };
        return type->detect(probe, ret, error);
}

/* A scan of the bytes before the image for the magic of any kind. */
typedef struct MagicSearch {
        const LayerProbe *probe;
        WrapperLayer *found;
        uint32_t window; /* the last four bytes seen */
        unsigned n_tried;
        bool ends_magic[256]; /* for each byte, whether some magic ends in it */
} MagicSearch;

/* How many magics are followed up. It is enough for the header of every UBI erase block within
 * SEARCH_DISTANCE, and bounds what a file full of magics can cost. */
#define SEARCH_TRIES 4096

static int search_piece(void *state, uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        MagicSearch *search = state;

        for (size_t i = 0; i < size; i++) {
                search->window = search->window << 8 | bytes[i];
                if (!search->ends_magic[bytes[i]])
                        continue;

                for (size_t j = 0; j < ELEMENTSOF(layer_types); j++) {
                        const LayerType *type = layer_types[j];
                        if (!type->magic || search->window != type->magic ||
                            search->n_tried++ >= SEARCH_TRIES)
                                continue;

                        LayerProbe probe = *search->probe;
                        probe.region.start = offset + i + 1 - MAGIC_SIZE;

                        int r = detect(type, &probe, search->found, error);
                        if (r < 0 || (r > 0 && holds_image(search->found)))
                                return r;
                }
        }
        return 0;
}

/* Returns 1 with a layer that starts the region, or else with one further on that holds the image. */
static int find_layer(const LayerProbe *probe, WrapperLayer *ret, Error *error) {
        for (size_t i = 0; i < ELEMENTSOF(layer_types); i++) {
                int r = detect(layer_types[i], probe, ret, error);
                if (r != 0)
                        return r;
        }

        MagicSearch search = { probe, ret };
        for (size_t i = 0; i < ELEMENTSOF(layer_types); i++)
                search.ends_magic[layer_types[i]->magic & 0xff] |= layer_types[i]->magic != 0;

        Span before = { probe->region.start, probe->image.start };
        before.start = before.end - MIN(span_size(before), SEARCH_DISTANCE);
        return file_visit(probe->file, before, search_piece, &search, error);
}

/* Reads the gap from the end of `content`, the next layer or the image, to the end of the region. */
static int add_gap(Wrapper *wrapper, Span content, Span region, Error *error) {
        const WrapperLayer *outer = wrapper->n_layers > 0 ? &wrapper->layers[wrapper->n_layers - 1] : NULL;
        Gap *gap = &wrapper->gaps[wrapper->n_layers];

        int r = gap_read(&wrapper->source.file, content, region, gap, error);
        if (r < 0)
                return r;

        gap->never_shrinks |= outer && outer->never_shrinks;
        /* The end of a partition or of a block device is a hard limit. */
        gap->never_grows = (gap->fills_partition && !(outer && outer->records_size)) ||
                           (!outer && wrapper->source.fixed_size);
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
                mark_unknown(wrapper);
        return r;
}

/* A layer that ends before the image may be followed by padding. */
static int step_over(const WrapperLayer *layer, LayerProbe *probe, Error *error) {
        Span rest = { layer->span.end, probe->image.start };

        int r = file_skip(probe->file, &rest, 0, error);
        if (r >= 0)
                r = file_skip(probe->file, &rest, 0xff, error);
        probe->region.start = rest.start;
        return r;
}

static int step_into(Wrapper *wrapper, const WrapperLayer *layer, LayerProbe *probe, Error *error) {
        assert(span_contains(probe->region, layer->span) && span_contains(layer->span, layer->inner));

        int r = add_gap(wrapper, layer->span, probe->region, error);
        wrapper->layers[wrapper->n_layers++] = *layer;
        probe->region = layer->inner;

        if (!span_contains(layer->inner, probe->image) && !wrapper->refusal)
                wrapper->refusal = "the sizes in the wrapper's header do not agree with the image's own";
        return r;
}

static int read_layers(Wrapper *wrapper, Error *error) {
        const WrapperSource *source = &wrapper->source;
        LayerProbe probe = {
                &source->file,
                { 0, source->file_size },
                { source->image_offset, source->image_offset + source->image_size },
        };

        for (size_t i = 0;; i++) {
                WrapperLayer layer;

                int r = find_layer(&probe, &layer, error);
                if (r < 0)
                        return r;
                if (r == 0)
                        break;
                if (i == LAYERS_MAX) {
                        wrapper->refusal = "the wrapper has more than 16 layers";
                        return 0;
                }

                if (layer.span.start > probe.region.start || layer.may_hide_checksums)
                        mark_unknown(wrapper);
                add_kind(wrapper, layer.name);
                wrapper->is_signed |= layer.is_signed;
                wrapper->refusal = wrapper->refusal ?: layer.refusal;

                r = holds_image(&layer) ? step_into(wrapper, &layer, &probe, error)
                                        : step_over(&layer, &probe, error);
                if (r < 0 || !span_contains(probe.region, probe.image))
                        return r;
        }

        if (probe.region.start < probe.image.start)
                mark_unknown(wrapper);
        return add_gap(wrapper, probe.image, probe.region, error);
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

        /* A header that is not understood may state a length, which stays right if a smaller image is
         * padded. */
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
static bool make_plan(const Wrapper *wrapper, uint64_t image_size, WrapperPlan *ret) {
        uint64_t end = wrapper->source.image_offset + image_size;

        for (size_t i = wrapper->n_layers;; i--) {
                ret->gaps[i].start = end;
                if (!gap_plan(&wrapper->gaps[i], end, &ret->gaps[i].end))
                        return false;
                if (i == 0)
                        return true;

                const WrapperLayer *layer = &wrapper->layers[i - 1];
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
        WrapperPlan plan;

        if (wrapper->refusal)
                return 0;
        if (make_plan(wrapper, too_large, &plan))
                return UINT64_MAX;

        /* Alignment and markers make the limit hard to compute, but easy to find by bisection. */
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

static int plan_or_refuse(const Wrapper *wrapper, uint64_t image_size, WrapperPlan *ret, Error *error) {
        if (!make_plan(wrapper, image_size, ret)) {
                uint64_t capacity = wrapper_capacity(wrapper);
                return error_set(error, -EFBIG,
                                 "the new image does not fit into %s: it is %" PRIu64
                                 " bytes over the %" PRIu64
                                 " that there is room for; remove files, or try --preset small",
                                 wrapper->source.name, image_size - capacity, capacity);
        }

        for (size_t i = 0; i < wrapper->n_layers; i++) {
                const WrapperLayer *layer = &wrapper->layers[i];
                uint64_t limit = layer->span.end + layer->growth_max;

                if (ret->layers[i].end > limit)
                        return error_set(error, -EFBIG,
                                         "the new image does not fit into %s: it is %" PRIu64
                                         " bytes over what a %s header can describe",
                                         wrapper->source.name, ret->layers[i].end - limit, layer->name);
        }
        return 0;
}

static int rebuild_layer(const WrapperLayer *layer,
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
        WrapperPlan plan;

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
