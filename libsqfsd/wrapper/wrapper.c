/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Works out what surrounds an image in a firmware file.
 *
 * Vendors nest formats freely: a TRX inside an OpenWrt sysupgrade file, say. So no file format is known as a
 * whole. A wrapper is a stack of layers (layer.h), and after each layer, as after the image, comes a gap of
 * padding (gap.h):
 *
 *     | header 0 | header 1 | image | gaps[2] | rest of layer 1 | gaps[1] | rest of layer 0 | gaps[0] |
 *
 * Reading goes from the outside in. The region starts as the whole file, and each of `layer_types` is
 * asked whether it is there. One that holds the image narrows the region to its inner part; one that
 * ends before the image is stepped over. Bytes that no type explains make the wrapper "unknown": they are
 * kept, but a checksum among them may go stale, so the user is warned.
 *
 * The image never moves, nor does anything before it, nor data that is not understood. */

#include <stdarg.h>
#include <stdio.h>

#include "wrapper/stack.h"

/* How far before the image a header is looked for. It has to span a kernel. */
#define SEARCH_DISTANCE MIB(32)
#define MAGIC_SIZE 4

/* Every type of layer, in the order in which they are tried. fwx0 is first because it is a trailer, whose
 * checksum covers whichever other type starts the file. */
static const LayerType *const layer_types[] = {
        /* clang-format off */
        &layer_fwx0,
        &layer_chk,
        &layer_dni,
        &layer_seama,
        &layer_w54g,
        &layer_safeloader,
        &layer_trx,
        &layer_uimage,
        &layer_fit,
        &layer_sif,
        &layer_rauc,
        &layer_ubi,
        &layer_tar,
        &layer_appimage,
        &layer_partitions,
        &layer_tplink,
        /* clang-format on */
};

static void add_kind(Wrapper *wrapper, const char *kind) {
        for (size_t i = 0; i < wrapper->n_kinds; i++)
                if (strcmp(wrapper->kinds[i], kind) == 0)
                        return;

        assert(wrapper->n_kinds < ELEMENTSOF(wrapper->kinds));
        wrapper->kinds[wrapper->n_kinds++] = kind;
}

static void mark_unknown(Wrapper *wrapper) {
        if (wrapper->n_layers > 0 && wrapper->layers[wrapper->n_layers - 1]->expects_other_data)
                return;

        wrapper->unknown = true;
        add_kind(wrapper, "unknown");
}

/* The same for bytes before the image. */
static void mark_unknown_header(Wrapper *wrapper) {
        wrapper->flash.after_unknown = true;
        mark_unknown(wrapper);
}

/* The first reason is the one that is kept. */
_printf_(2, 3) static void refuse(Wrapper *wrapper, const char *format, ...) {
        va_list arguments;

        if (wrapper_refusal(wrapper))
                return;
        va_start(arguments, format);
        vsnprintf(wrapper->refusal, sizeof(wrapper->refusal), format, arguments);
        va_end(arguments);
}

static void mark_damaged(Wrapper *wrapper, const char *damage) {
        wrapper->damage = wrapper->damage ?: damage;
        refuse(wrapper, "its wrapper is already wrong, so the file may be damaged: %s", damage);
}

static void layer_done(WrapperLayer *layer) {
        if (layer->state && layer->type->state_done)
                layer->type->state_done(layer->state);
        free(TAKE_PTR(layer->state));
}

/* Only on 1 does the layer need layer_done(). */
static int detect(const LayerType *type, const LayerProbe *probe, WrapperLayer *ret, Error *error) {
        *ret = (WrapperLayer){ .type = type,
                               .name = type->name,
                               .unit = 1,
                               .growth_max = SIZE_UNLIMITED,
                               .flash_start = OFFSET_UNKNOWN };
        if (type->state_size > 0 && !(ret->state = calloc(1, type->state_size)))
                return error_oom(error);

        int r = type->detect(probe, ret, error);
        if (r <= 0)
                layer_done(ret);
        return r;
}

/* A scan of the bytes before the image for the magic of any type. */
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
                        probe.is_search = true;

                        int r = detect(type, &probe, search->found, error);
                        if (r < 0 || (r > 0 && layer_holds_image(search->found)))
                                return r;
                        layer_done(search->found);
                }
        }
        return 0;
}

/* A trailer whose checksum fails may belong to what a header holds, and count from there. So a sound header
 * that holds the trailer takes its place, and the trailer is met again inside. */
static int prefer_header(const LayerProbe *probe, WrapperLayer *trailer, Error *error) {
        for (size_t i = 0; i < ELEMENTSOF(layer_types); i++) {
                WrapperLayer layer;

                int r = layer_types[i] == trailer->type ? 0 : detect(layer_types[i], probe, &layer, error);
                if (r < 0) {
                        layer_done(trailer);
                        return r;
                }
                if (r == 0)
                        continue;

                bool holds = !layer.damage && layer.inner.start > probe->region.start &&
                             layer.inner.end == probe->region.end;
                layer_done(holds ? trailer : &layer);
                if (holds)
                        *trailer = layer;
                break;
        }
        return 1;
}

/* Returns 1 with a layer that starts the region, or else with one further on that holds the image. */
static int find_layer(const LayerProbe *probe, WrapperLayer *ret, Error *error) {
        for (size_t i = 0; i < ELEMENTSOF(layer_types); i++) {
                int r = detect(layer_types[i], probe, ret, error);
                if (r > 0 && ret->type == &layer_fwx0 && ret->damage)
                        return prefer_header(probe, ret, error);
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

static void note_layer(Wrapper *wrapper, const WrapperLayer *layer) {
        const LayerSignature *signature = &layer->signature;

        add_kind(wrapper, layer->name);
        if (layer->flash_start != OFFSET_UNKNOWN) {
                wrapper->flash.start = layer->flash_start;
                wrapper->flash.has_start = true;
        }
        if (layer->erase_block > 0 && wrapper->source.erase_block == 0)
                wrapper->flash.erase_block = layer->erase_block;

        if (layer->damage)
                mark_damaged(wrapper, layer->damage);
        if (layer->refusal)
                refuse(wrapper, "%s", layer->refusal);
        if (signature->name && signature->refuses)
                refuse(wrapper, "any change would break %s; %s", signature->name, signature->way_out);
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

/* Returns 1 if the span has nothing but a kernel's uImage or FIT, and padding. Such a kernel stays where the
 * boot loader expects it, and its checksums do not cover the image. */
static int read_kernel_after(Wrapper *wrapper, Span span, Error *error) {
        LayerProbe probe = { &wrapper->source.file, span, { span.end, span.end } };
        WrapperLayer kernel;

        int r = detect(&layer_uimage, &probe, &kernel, error) ?: detect(&layer_fit, &probe, &kernel, error);
        if (r <= 0)
                return r;

        bool sound = !layer_holds_image(&kernel) && !kernel.refusal;
        if (sound && kernel.damage)
                mark_damaged(wrapper, "the kernel after the image has a wrong checksum");
        if (sound) {
                add_kind(wrapper, kernel.type->name);
                r = step_over(&kernel, &probe, error);
        }
        layer_done(&kernel);
        return r < 0 ? r : sound && probe.region.start == span.end;
}

static int read_foreign_data(Wrapper *wrapper, const Gap *gap, Error *error) {
        int r = verity_detect(&wrapper->source.file, (Span){ gap->foreign, gap->span.end }, error);
        if (r > 0) {
                add_kind(wrapper, "dm-verity");
                refuse(wrapper,
                       "a dm-verity hash tree follows the image, and the root hash that vouches for it is kept elsewhere");
        }
        if (r == 0)
                r = read_kernel_after(wrapper, (Span){ gap->padding_end, gap->span.end }, error);
        if (r == 0)
                mark_unknown(wrapper);
        return MIN(r, 0);
}

/* Reads the gap from the end of `content`, the next layer or the image, to the end of the region. */
static int add_gap(Wrapper *wrapper, Span content, Span region, Error *error) {
        const WrapperLayer *outer = wrapper->n_layers > 0 ? wrapper->layers[wrapper->n_layers - 1] : NULL;
        Gap *gap = &wrapper->gaps[wrapper->n_layers];

        /* Layers that were stepped over count towards the alignment. */
        region.start = outer ? outer->inner.start : 0;

        int r = gap_read(&wrapper->source.file, content, region, &wrapper->flash, gap, error);
        if (r < 0)
                return r;

        gap->never_shrinks |= outer ? outer->never_shrinks : wrapper->source.fixed_size;
        if (gap->markers.n > 0)
                add_kind(wrapper, "deadc0de");
        if (gap->misplaced_markers)
                mark_damaged(wrapper,
                             "the overlay marker does not start the first erase block after the image");
        return gap_has_foreign_data(gap) ? read_foreign_data(wrapper, gap, error) : 0;
}

static int step_into(Wrapper *wrapper, const WrapperLayer *layer, LayerProbe *probe, Error *error) {
        assert(span_contains(probe->region, layer->span) && span_contains(layer->span, layer->inner));

        int r = add_gap(wrapper, layer->span, probe->region, error);
        wrapper->layers[wrapper->n_layers++] = layer;
        probe->region = layer->inner;

        if (!span_contains(layer->inner, probe->image))
                mark_damaged(wrapper, "the sizes in the wrapper's header do not agree with the image's own");
        return r;
}

/* Expanding a kernel for its device tree is most of the cost of a small edit, so it is done only once. */
static void inherit_limit(const Wrapper *original, WrapperLayer *layer) {
        for (size_t i = 0; original && !layer->limit.source && i < original->n_found; i++)
                if (original->found[i].type == layer->type &&
                    original->found[i].span.start == layer->span.start)
                        layer->limit = original->found[i].limit;
}

static int read_layers(Wrapper *wrapper, Error *error) {
        const WrapperSource *source = &wrapper->source;
        LayerProbe probe = {
                &source->file,
                { 0, source->file_size },
                { source->image_offset, source->image_offset + source->image_size },
                .wants_limit = !source->original && !source->is_volume && !source->skips_device_trees,
        };

        for (;;) {
                WrapperLayer layer;

                int r = find_layer(&probe, &layer, error);
                if (r < 0)
                        return r;
                if (r == 0)
                        break;
                if (wrapper->n_found == LAYERS_MAX) {
                        layer_done(&layer);
                        refuse(wrapper, "the wrapper has more than %d layers", LAYERS_MAX);
                        return 0;
                }

                inherit_limit(source->original, &layer);
                WrapperLayer *kept = &wrapper->found[wrapper->n_found++];
                *kept = layer;
                if (layer.span.start > probe.region.start || layer.may_hide_checksums)
                        mark_unknown_header(wrapper);
                note_layer(wrapper, kept);

                r = layer_holds_image(kept) ? step_into(wrapper, kept, &probe, error)
                                            : step_over(kept, &probe, error);
                if (r < 0 || !span_contains(probe.region, probe.image))
                        return r;
                if (kept->unreadable)
                        break;
        }

        if (probe.region.start < probe.image.start)
                mark_unknown_header(wrapper);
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
        wrapper->flash.erase_block = source->erase_block;

        int r = read_layers(wrapper, error);
        if (r < 0)
                return r;

        /* A header that is not understood may state a length, which stays right if a smaller image is
         * padded. That padding goes after any overlay markers, which have to follow the image closely. */
        for (size_t i = 0; i <= wrapper->n_layers && (i == 0 || wrapper->gaps[i - 1].markers.n == 0); i++)
                wrapper->gaps[i].never_shrinks |= wrapper->unknown;
        wrapper_find_limit(wrapper);

        *ret = TAKE_PTR(wrapper);
        return 0;
}

Wrapper *wrapper_free(Wrapper *wrapper) {
        for (size_t i = 0; wrapper && i < wrapper->n_found; i++)
                layer_done(&wrapper->found[i]);
        if (wrapper)
                wrapper_free(wrapper->outer);
        free(wrapper);
        return NULL;
}

const char *wrapper_kind(const Wrapper *wrapper, size_t index) {
        return index < wrapper->n_kinds ? wrapper->kinds[index] : NULL;
}

const char *wrapper_refusal(const Wrapper *wrapper) {
        return wrapper->refusal[0] ? wrapper->refusal : NULL;
}

bool wrapper_skipped_limit(const Wrapper *wrapper) {
        for (size_t i = 0; i < wrapper->n_found; i++)
                if (wrapper->found[i].skipped_limit)
                        return true;
        return wrapper->outer && wrapper_skipped_limit(wrapper->outer);
}

const WrapperLimit *wrapper_limit(const Wrapper *wrapper) {
        return wrapper->limit.source ? &wrapper->limit : NULL;
}
