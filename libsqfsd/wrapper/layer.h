/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A layer is one header, trailer or container of a wrapper, such as a TRX or a tar. Private to this folder.
 *
 *     span.start     inner.start            inner.end     rest          span.end
 *     | header ...   | holds the image      | alignment   | the rest    |
 *
 * "The rest" is all of the layer that comes after the image: a tar's later members, a TRX's later
 * partitions, or a trailer. Any part but the inner one may be empty. Nothing before the image ever moves.
 * When the inner part changes size, the rest moves by a multiple of `unit`. A layer that lies wholly before
 * the image, such as a kernel in a uImage, has only a span.
 *
 * To add a type of layer:
 *
 *  1. Write a file that defines a LayerType: `detect` says where the parts above lie, and `update` corrects
 *     sizes and checksums. rebuild.c does all the moving and padding. trx.c is an example of a header, and
 *     fwx0.c a short one of a trailer.
 *  2. Declare it at the end of this file, and list it in meson.build and in `layer_types` in wrapper.c. The
 *     order there matters: the first type that detects a region is taken for the outer layer. So trailers
 *     come before headers, and a type that is known by a strong magic before one that guesses.
 *  3. Add a checker to tests/support/checkers, a seed to tests/support/wrapper_seeds.py, and a row to the
 *     table in sqfsd-firmware(7). */

#include "wrapper/file.h"

typedef struct WrapperLayer WrapperLayer;

#define OFFSET_UNKNOWN UINT64_MAX

/* What `detect` is to look at. All offsets in this folder count from the start of the file. */
typedef struct LayerProbe {
        const WrapperFile *file;
        Span region; /* where the layer may lie: the whole file, or what the layers found so far have left */
        Span image;

        /* Only a magic was seen, among bytes that are not understood. It may be chance, and a layer that
         * ends before the image will be dropped. */
        bool is_search;
        bool wants_limit; /* even one that is slow to find */
} LayerProbe;

/* The new values of a layer's `inner.end`, `rest` and `span.end`, around an image with another end. */
typedef struct LayerPlan {
        uint64_t inner_end, rest, end;
        uint64_t image_end;
} LayerPlan;

typedef struct LayerType {
        const char *name; /* users and programs see it, so it never changes */

        /* The layer's first four bytes as a big-endian number, if it is also to be searched for after bytes
         * that are not understood. Otherwise 0. */
        uint32_t magic;

        /* Returns 1 and fills in `layer` if the region has such a layer, else 0. A header is looked for at
         * the region's start, and a trailer at its end. The file is untrusted: the span that is reported
         * must lie within the region, and the inner part within the span. */
        int (*detect)(const LayerProbe *probe, WrapperLayer *layer, Error *error);

        /* Corrects the layer's fields in the output. By then the whole layer is there as `plan` says, and
         * the layers inside it have been updated. May be NULL. */
        int (*update)(const WrapperLayer *layer,
                      const LayerPlan *plan,
                      const WrapperFile *output,
                      Error *error);

        /* Returns NULL if the layer can take the plan's size, else words as for a limit's source. What it
         * refuses for one size it must refuse for every larger one. May be NULL. */
        const char *(*refuse_size)(const WrapperLayer *layer, const LayerPlan *plan);

        /* So many zeroed bytes are at the layer's `state` when `detect` is called. `state_done`, which may
         * be NULL, frees what they point to, whatever `detect` returned. */
        size_t state_size;
        void (*state_done)(void *state);
} LayerType;

/* A signature or digest that any change to the image breaks, and that we cannot make anew. */
typedef struct LayerSignature {
        const char *name;    /* "the usign signature in its FWx0 trailer"; NULL if there is none */
        const char *way_out; /* "sign it again with usign and fwtool" */
        bool refuses;        /* the file is of no use without it; otherwise it is kept, with a warning */
} LayerSignature;

/* Strings are literals, or lie in `state`. */
struct WrapperLayer {
        const LayerType *type;
        void *state; /* the type's own, for `detect` to pass on to `update` */

        /* `detect` must set these. */
        Span span;
        Span inner; /* stays empty, and `rest` 0, if the layer ends before the image */
        uint64_t rest;

        /* It may change these, whose defaults ask for no alignment and set no limit. */
        const char *name;    /* to tell a variant from the type's own name */
        uint64_t unit;       /* a power of two */
        uint8_t fill;        /* of the alignment before the rest */
        uint64_t growth_max; /* how much the span can grow before a size overflows its field */
        bool never_shrinks;  /* a smaller image is padded to the inner part's old size */

        /* Data beside the image, such as a kernel, is expected here and does not make the wrapper unknown.
         */
        bool expects_other_data;

        /* The layer may have checksums that we cannot update, which makes the wrapper unknown. */
        bool may_hide_checksums;

        /* All that follows holds for a layer that ends before the image too. */

        /* The partition that has to take the layer and all that follows it in the region. Its `start` is
         * where in the file the partition's first byte lies: for a kernel's device tree, the kernel's own
         * header. There is no limit while `source` is NULL. */
        WrapperLimit limit;
        bool skipped_limit;     /* see layer_may_search_limit() */
        bool limits_inner_only; /* the rest goes to another partition, or is not flashed */

        /* Where the flashed part starts, or any other offset that lands on the start of an erase block.
         * Overlay markers count from it. Of several layers that know one, the innermost is followed. */
        uint64_t flash_start; /* or OFFSET_UNKNOWN */
        uint32_t erase_block; /* a power of two, or 0 if the layer does not know */
        bool not_flashed;     /* a program or a container, which may grow without a warning */

        LayerSignature signature;

        /* A checksum or length is wrong: "the TRX checksum does not match". It fails wrapper_verify(), and
         * the file is not updated, since that would hide the damage. */
        const char *damage;
        bool unreadable; /* layer_damaged() sets it */

        /* Why a layer that may well be sound cannot be updated. */
        const char *refusal;
};

/* `detect` asks this before it searches a device tree for the limit, which is slow. */
static inline bool layer_may_search_limit(const LayerProbe *probe, WrapperLayer *layer) {
        layer->skipped_limit = !probe->wants_limit;
        return probe->wants_limit;
}

/* Where a header has to lie. */
static inline Span layer_before_image(const LayerProbe *probe) {
        return (Span){ probe->region.start, probe->image.start };
}

/* Whether a field is unused: all zeros, or all 0xff. */
static inline bool field_is_blank(const uint8_t *field, size_t size) {
        return (field[0] == 0 || field[0] == 0xff) && memcmp(field, field + 1, size - 1) == 0;
}

/* Tools differ on whether a CRC is inverted at the end, so either counts. Returns what to XOR into a new
 * CRC to make it alike. */
static inline uint32_t
layer_check_crc(WrapperLayer *layer, uint32_t stored, uint32_t computed, const char *damage) {
        if (stored != computed && stored != ~computed)
                layer->damage = damage;
        return stored ^ computed;
}

/* What `detect` returns for a layer that holds the image but cannot be updated. */
static inline int layer_refuse(const LayerProbe *probe, WrapperLayer *layer, const char *reason) {
        layer->span = probe->region;
        layer->inner = (Span){ probe->image.start, probe->region.end };
        layer->rest = probe->region.end;
        layer->refusal = reason;
        return 1;
}

/* The same for one too damaged to say where its parts lie, as when its length passes the file's end.
 * Nothing is looked for inside it. */
static inline int layer_damaged(const LayerProbe *probe, WrapperLayer *layer, const char *damage) {
        layer->damage = damage;
        layer->unreadable = true;
        return layer_refuse(probe, layer, NULL);
}

/* For a layer whose inner part and `unit` are set, and whose next part starts at `next`. What lies between
 * them is taken for alignment only if it can be: anything else is kept, as the start of the rest. */
static inline int
layer_align_rest(const LayerProbe *probe, WrapperLayer *layer, uint64_t next, Error *error) {
        Span between = { layer->inner.end, next };

        int r = span_size(between) < layer->unit ? file_skip(probe->file, &between, layer->fill, error) : 0;
        layer->rest = between.start == next ? next : layer->inner.end;
        return r;
}

/* Returns 1 if dm-verity's superblock or Android's verity metadata starts the span, else 0. */
int verity_detect(const WrapperFile *file, Span span, Error *error);

extern const LayerType layer_appimage;
extern const LayerType layer_chk;
extern const LayerType layer_dni;
extern const LayerType layer_fit;
extern const LayerType layer_fwx0;
extern const LayerType layer_partitions;
extern const LayerType layer_safeloader;
extern const LayerType layer_seama;
extern const LayerType layer_rauc;
extern const LayerType layer_sif;
extern const LayerType layer_tar;
extern const LayerType layer_tplink;
extern const LayerType layer_trx;
extern const LayerType layer_ubi;
extern const LayerType layer_uimage;
extern const LayerType layer_w54g;
