/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A wrapper as wrapper.c reads it, for rebuild.c and check.c. Private to this folder. */

#include "wrapper/gap.h"
#include "wrapper/layer.h"

#define LAYERS_MAX 16

/* Larger than any file, yet sums of a few such sizes do not overflow. */
#define SIZE_UNLIMITED (UINT64_C(1) << 62)

struct Wrapper {
        WrapperSource source;

        /* Every layer, in the order of reading. */
        WrapperLayer found[LAYERS_MAX];
        size_t n_found;

        /* Those that hold the image, outermost first. gaps[i] follows layers[i], and gaps[n_layers] follows
         * the image. */
        const WrapperLayer *layers[LAYERS_MAX];
        Gap gaps[LAYERS_MAX + 1];
        size_t n_layers;

        const char *kinds[LAYERS_MAX + 5]; /* the layers, a kernel after them, and what the gaps hold */
        size_t n_kinds;
        bool unknown;

        FlashLayout flash;
        WrapperLimit limit; /* the one that the image meets first */
        const char *damage;
        char refusal[512]; /* empty if there is none */

        /* If the file is a container's content (nest.c): what surrounds that, and how far it lets the
         * content reach. */
        const struct Container *container;
        Wrapper *outer;
        WrapperLimit outer_limit;
        uint64_t outer_ceiling;
};

/* Gives each gap its ceiling, and the wrapper its limit, once all layers and gaps are read. */
void wrapper_find_limit(Wrapper *wrapper);

int wrapper_check_refusal(const Wrapper *wrapper, Error *error);

static inline bool layer_holds_image(const WrapperLayer *layer) {
        return layer->inner.end > 0;
}
