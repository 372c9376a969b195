/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Builds a wrapper again around an image of another size.
 *
 * That goes from the inside out, since each layer's new end, and its checksum, follow from what it holds.
 * All new offsets are planned first, so an image that does not fit is refused before a write here.
 *
 * Limits go the other way. A partition's end is a ceiling for the outermost gap that lies in it. The next
 * gap inwards gets a ceiling that is lower by the rest of the layer between them, and so on to the image. */

#include "wrapper/stack.h"

/* Where everything lies around a new image. */
typedef struct WrapperPlan {
        LayerPlan layers[LAYERS_MAX];
        Span gaps[LAYERS_MAX + 1];
} WrapperPlan;

static void lower_ceiling(Wrapper *wrapper, WrapperLimit limit, uint64_t *ceiling) {
        uint64_t end = limit.start + MIN(limit.size, SIZE_UNLIMITED);

        /* A partition that ends before the image is another's, such as the kernel's alone. */
        if (limit.source && end > wrapper->source.image_offset && end < *ceiling) {
                *ceiling = end;
                wrapper->limit = limit;
        }
}

/* How far a layer's inner part may reach if the layer is to end by `ceiling`. */
static uint64_t inner_ceiling(const WrapperLayer *layer, uint64_t ceiling) {
        uint64_t needed = layer->span.end - layer->rest + layer->unit - 1;

        if (ceiling == UINT64_MAX)
                return ceiling;
        return ceiling < needed ? 0 : align_from(ceiling - needed, layer->unit, layer->rest);
}

void wrapper_find_limit(Wrapper *wrapper) {
        const WrapperLayer *next = wrapper->found, *end = next + wrapper->n_found;
        uint64_t ceiling = wrapper->outer ? wrapper->outer_ceiling : UINT64_MAX;

        wrapper->limit = wrapper->outer_limit;
        if (wrapper->source.fixed_size)
                lower_ceiling(wrapper,
                              (WrapperLimit){ 0, wrapper->source.file_size, "the size of the block device" },
                              &ceiling);

        for (size_t i = 0; i <= wrapper->n_layers; i++) {
                const WrapperLayer *layer = i < wrapper->n_layers ? wrapper->layers[i] : NULL;
                Gap *gap = &wrapper->gaps[i];

                for (; next < end && (!layer || next <= layer); next++)
                        if (next != layer || !layer->limits_inner_only)
                                lower_ceiling(wrapper, next->limit, &ceiling);
                if (gap_has_foreign_data(gap))
                        lower_ceiling(wrapper,
                                      (WrapperLimit){ 0, gap->foreign, "the data that follows the image" },
                                      &ceiling);
                gap->ceiling = ceiling;

                if (layer)
                        ceiling = inner_ceiling(layer, ceiling);
                if (layer && layer->limits_inner_only)
                        lower_ceiling(wrapper, layer->limit, &ceiling);
        }
}

/* Returns NULL if the image fits, else the source of the limit that it passes. */
static const char *make_plan(const Wrapper *wrapper, uint64_t image_size, WrapperPlan *ret) {
        uint64_t end = wrapper->source.image_offset + image_size;

        for (size_t i = wrapper->n_layers;; i--) {
                ret->gaps[i].start = end;
                if (!gap_plan(&wrapper->gaps[i], end, &ret->gaps[i].end))
                        return wrapper->limit.source;
                if (i == 0)
                        return NULL;

                const WrapperLayer *layer = wrapper->layers[i - 1];
                uint64_t inner_end = ret->gaps[i].end,
                         rest = align_from(inner_end, layer->unit, layer->rest);

                end = rest + (layer->span.end - layer->rest);
                ret->layers[i - 1] =
                        (LayerPlan){ inner_end, rest, end, wrapper->source.image_offset + image_size };

                const char *source = layer->type->refuse_size
                                             ? layer->type->refuse_size(layer, &ret->layers[i - 1])
                                             : NULL;
                if (source)
                        return source;
        }
}

uint64_t wrapper_capacity(const Wrapper *wrapper) {
        uint64_t fits = 0, too_large = SIZE_UNLIMITED;
        WrapperPlan plan;

        if (wrapper_refusal(wrapper))
                return 0;
        if (!make_plan(wrapper, too_large, &plan))
                return UINT64_MAX;

        /* Alignment and markers make the limit hard to compute, but easy to find by bisection. */
        while (too_large - fits > 1) {
                uint64_t size = fits + (too_large - fits) / 2;
                *(make_plan(wrapper, size, &plan) ? &too_large : &fits) = size;
        }
        return fits;
}

static int refuse_size(const Wrapper *wrapper, uint64_t image_size, const char *source, Error *error) {
        uint64_t capacity = wrapper_capacity(wrapper);

#define DOES_NOT_FIT                                                                    \
        "the new image does not fit into %s: it is %" PRIu64 " bytes over the %" PRIu64 \
        " that there is room for"
#define WAY_OUT "; remove files, or try --preset small"
        if (source != wrapper->limit.source)
                return error_set(error, -EFBIG, DOES_NOT_FIT ", because of %s" WAY_OUT, wrapper->source.name,
                                 image_size - capacity, capacity, source);
        return error_set(error, -EFBIG,
                         DOES_NOT_FIT " within the limit of %" PRIu64 " bytes, which comes from %s" WAY_OUT,
                         wrapper->source.name, image_size - capacity, capacity, wrapper->limit.size, source);
}

static int plan_or_refuse(const Wrapper *wrapper, uint64_t image_size, WrapperPlan *ret, Error *error) {
        int r = wrapper_check_refusal(wrapper, error);
        if (r < 0)
                return r;

        const char *source = make_plan(wrapper, image_size, ret);
        if (source)
                return refuse_size(wrapper, image_size, source, error);

        for (size_t i = 0; i < wrapper->n_layers; i++) {
                const WrapperLayer *layer = wrapper->layers[i];
                uint64_t limit = layer->span.end + layer->growth_max;

                if (ret->layers[i].end > limit)
                        return error_set(error, -EFBIG,
                                         "the new image does not fit into %s: it is %" PRIu64
                                         " bytes over what a %s header can describe",
                                         wrapper->source.name, ret->layers[i].end - limit, layer->name);
        }
        return 0;
}

int wrapper_measure(const Wrapper *wrapper, uint64_t image_size, uint64_t *ret_size, Error *error) {
        WrapperPlan plan;

        int r = plan_or_refuse(wrapper, image_size, &plan, error);
        if (r < 0)
                return r;

        *ret_size = plan.gaps[0].end;
        return 0;
}

static int rebuild_layer(const WrapperLayer *layer,
                         const LayerPlan *plan,
                         const WrapperFile *input,
                         const WrapperFile *output,
                         Error *error) {
        int r = file_fill(output, (Span){ plan->inner_end, plan->rest }, layer->fill, error);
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

        int r = plan_or_refuse(wrapper, image_size, &plan, error);
        if (r < 0)
                return r;

        r = file_copy(input, (Span){ 0, wrapper->source.image_offset }, output, 0, error);
        for (size_t i = wrapper->n_layers + 1; r >= 0 && i-- > 0;) {
                r = gap_write(&wrapper->gaps[i], input, plan.gaps[i], output, error);
                if (r >= 0 && i > 0)
                        r = rebuild_layer(wrapper->layers[i - 1], &plan.layers[i - 1], input, output, error);
        }
        if (r < 0)
                return r;

        *ret_size = plan.gaps[0].end;
        return 0;
}
