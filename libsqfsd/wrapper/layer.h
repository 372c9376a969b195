/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One header or container of a wrapper. Private to this folder.
 *
 *     span.start     inner.start            inner.end     rest          span.end
 *     | header ...   | holds the image      | alignment   | the rest    |
 *
 * Nothing before the image ever moves. When the inner part changes size, the rest moves by whole units and
 * the layer's `update` corrects its fields. A layer that lies wholly before the image, such as a kernel in a
 * uImage, has only a span. */

#include "wrapper/file.h"

typedef struct Layer Layer;

/* Where a layer's parts end up. */
typedef struct LayerPlan {
        uint64_t inner_end, rest, end;
} LayerPlan;

typedef struct Surroundings {
        const WrapperFile *file;
        Span region; /* where the layer may lie */
        Span image;
} Surroundings;

typedef struct LayerType {
        const char *name;

        /* Set if the layer may also come after bytes that are not understood, and is to be searched for. */
        uint32_t magic; /* big-endian */

        /* Whether the layer starts the region. Returns 1 and fills in `layer`, or 0. */
        int (*detect)(const Surroundings *at, Layer *layer, Error *error);

        /* All of the layer has been copied to its new place. May be NULL. */
        int (*update)(const Layer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error);
} LayerType;

struct Layer {
        const LayerType *type;
        const char *name; /* if it is not the type's */
        Span span;
        Span inner; /* empty if the layer comes before the image */
        uint64_t rest;
        uint64_t unit;        /* a power of two */
        uint64_t inner_limit; /* how far the inner part may reach */
        uint64_t growth_max;  /* before a size overflows its field */
        bool never_shrinks;

        bool sized;    /* it records the inner part's size, so padding there marks no limit */
        bool opaque;   /* what it holds beside the image is taken to need no update of its own */
        bool doubtful; /* it may hold checksums that are not understood */
        bool is_signed;
        const char *refusal;

        /* The type's own. */
        uint64_t size_field;
        uint32_t crc_inversion;
};

/* Tools differ on whether a CRC is inverted at the end, so either counts, and the new one is made alike. */
static inline void layer_check_crc(Layer *layer, uint32_t stored, uint32_t computed, const char *refusal) {
        layer->crc_inversion = stored ^ computed;
        if (stored != computed && stored != ~computed)
                layer->refusal = refusal;
}

extern const LayerType layer_appimage, layer_fit, layer_fwx0, layer_partitions, layer_tar, layer_trx,
        layer_ubi, layer_uimage;

/* Whether dm-verity's superblock or Android's metadata starts the span. */
int verity_detect(const WrapperFile *file, Span span, Error *error);
