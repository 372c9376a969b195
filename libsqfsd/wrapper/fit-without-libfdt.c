/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Stands in for fit.c in a build without libfdt: a FIT is recognised only to be refused. Its images lie
 * inside the tree or, if they have a "data-size" property, after it. One that holds only a kernel does not
 * concern the image that follows. */

#include "wrapper/layer.h"

#define FDT_MAGIC 0xd00dfeed
#define FDT_HEADER_SIZE 40
#define FDT_FIELD_SIZE 4
#define FDT_FIELD_STRINGS 12
#define FDT_FIELD_VERSION 20
#define FDT_FIELD_STRINGS_SIZE 32
#define FDT_VERSION 17

static int fit_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        Span before = { probe->region.start, probe->image.start };
        uint8_t header[FDT_HEADER_SIZE];
        char names[4096] = {};

        int r = file_peek(probe->file, before, header, sizeof(header), error);
        if (r <= 0 || peek_be32(header) != FDT_MAGIC ||
            peek_be32(header + FDT_FIELD_VERSION) != FDT_VERSION ||
            peek_be32(header + FDT_FIELD_SIZE) < FDT_HEADER_SIZE)
                return MIN(r, 0);

        layer->span = (Span){ before.start, before.start + peek_be32(header + FDT_FIELD_SIZE) };
        before.start += peek_be32(header + FDT_FIELD_STRINGS);
        r = file_peek(probe->file, before, names,
                      MIN(peek_be32(header + FDT_FIELD_STRINGS_SIZE), sizeof(names)), error);
        if (r < 0)
                return r;

        if (layer->span.end <= probe->image.start &&
            !memmem(names, sizeof(names), "data-size", sizeof("data-size")))
                return 1;
        return layer_refuse(probe, layer, "the image is part of a FIT, and this build has no libfdt");
}

const LayerType layer_fit = { .name = "fit", .magic = FDT_MAGIC, .detect = fit_detect };
