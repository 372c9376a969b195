/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A layer is one header or container of a wrapper, such as a TRX or a tar. Private to this folder.
 *
 *     span.start     inner.start            inner.end     rest          span.end
 *     | header ...   | holds the image      | alignment   | the rest    |
 *
 * Nothing before the image ever moves. When the inner part changes size, the rest moves by a multiple of
 * `unit`. A layer that lies wholly before the image, such as a kernel in a uImage, has only a span.
 *
 * To add a kind of wrapper:
 *
 *  1. Write a file that defines a LayerType: `detect` says where the parts above lie, and `update` corrects
 *     sizes and checksums. wrapper.c does all the moving and padding. fwx0.c is a short example, and ubi.c
 *     one that can only refuse.
 *  2. Declare it at the end of this file, and list it in `layer_types` in wrapper.c and in meson.build.
 *  3. Describe it in sqfsd-firmware(7). */

#include "wrapper/file.h"

typedef struct WrapperLayer WrapperLayer;

/* What `detect` is to look at. All offsets in this folder count from the start of the file. */
typedef struct LayerProbe {
        const WrapperFile *file;
        Span region; /* where the layer may lie: the whole file, or what the layers found so far have left */
        Span image;
} LayerProbe;

/* The new values of a layer's `inner.end`, `rest` and `span.end`, around an image of another size. */
typedef struct LayerPlan {
        uint64_t inner_end, rest, end;
} LayerPlan;

typedef struct LayerType {
        const char *name; /* users and programs see it, so it never changes */

        /* The layer's first four bytes as a big-endian number, if it is also to be searched for after bytes
         * that are not understood. Otherwise 0. */
        uint32_t magic;

        /* Returns 1 and fills in `layer` if such a layer starts the region, else 0. The file is untrusted:
         * the span that is reported must lie within the region, and the inner part within the span. */
        int (*detect)(const LayerProbe *probe, WrapperLayer *layer, Error *error);

        /* Corrects the layer's fields in the output. By then the whole layer is there as `plan` says, and
         * the layers inside it have been updated. May be NULL. */
        int (*update)(const WrapperLayer *layer,
                      const LayerPlan *plan,
                      const WrapperFile *output,
                      Error *error);
} LayerType;

struct WrapperLayer {
        const LayerType *type;

        /* `detect` must set these. */
        Span span;
        Span inner; /* stays empty, and `rest` 0, if the layer ends before the image */
        uint64_t rest;

        /* It may change these, whose defaults ask for no alignment and set no limit. */
        const char *name;     /* to tell a variant from the type's own name */
        uint64_t unit;        /* a power of two */
        uint64_t inner_limit; /* the offset that the inner part must not pass */
        uint64_t growth_max;  /* how much the span can grow before a size overflows its field */
        bool never_shrinks;   /* a smaller image is padded to the inner part's old size */

        /* The layer states the inner part's size, so long padding there is no sign of a partition's end. */
        bool records_size;

        /* Data beside the image, such as a kernel, is expected here and does not make the wrapper unknown.
         */
        bool expects_other_data;

        /* The layer may have checksums that we cannot update, which makes the wrapper unknown. */
        bool may_hide_checksums;

        bool is_signed;      /* any change breaks a signature, which gets a warning */
        const char *refusal; /* why the layer cannot be updated at all */

        /* For `detect` to pass on to `update`. */
        uint64_t size_field;    /* where a multi-file uImage has the inner part's size */
        uint32_t crc_inversion; /* to be XORed into a new CRC */
};

/* Tools differ on whether a CRC is inverted at the end, so either counts, and the new one is made alike. */
static inline void
layer_check_crc(WrapperLayer *layer, uint32_t stored, uint32_t computed, const char *refusal) {
        layer->crc_inversion = stored ^ computed;
        if (stored != computed && stored != ~computed)
                layer->refusal = refusal;
}

/* What `detect` returns for a layer that holds the image but cannot be updated. */
static inline int layer_refuse(const LayerProbe *probe, WrapperLayer *layer, const char *reason) {
        layer->span = probe->region;
        layer->inner = (Span){ probe->image.start, probe->region.end };
        layer->rest = probe->region.end;
        layer->refusal = reason;
        return 1;
}

/* Returns 1 if dm-verity's superblock or Android's verity metadata starts the span, else 0. */
int verity_detect(const WrapperFile *file, Span span, Error *error);

extern const LayerType layer_appimage, layer_fit, layer_fwx0, layer_partitions, layer_tar, layer_trx,
        layer_ubi, layer_uimage;
