/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Wrappers that are recognised only to be refused. */

#include "wrapper/layer.h"

#define FDT_MAGIC 0xd00dfeed
#define FDT_HEADER_SIZE 40
#define FDT_FIELD_SIZE 4
#define FDT_FIELD_STRINGS 12
#define FDT_FIELD_VERSION 20
#define FDT_FIELD_STRINGS_SIZE 32
#define FDT_VERSION 17

#define UBI_MAGIC 0x55424923 /* "UBI#" */
#define UBI_HEADER_SIZE 64
#define UBI_FIELD_DATA_OFFSET 20

#define ANDROID_VERITY_MAGIC 0xb001b001

static int refuse(const Surroundings *at, Layer *layer, const char *reason) {
        layer->span = layer->inner = (Span){ at->region.start, at->region.end };
        layer->inner.start = at->image.start;
        layer->rest = at->region.end;
        layer->refusal = reason;
        return 1;
}

/* A FIT is a device tree. Its images lie inside it or, if they have a "data-size", after it. One that holds
 * only a kernel does not concern the image that follows. */
static int fit_detect(const Surroundings *at, Layer *layer, Error *error) {
        Span before = { at->region.start, at->image.start };
        uint8_t header[FDT_HEADER_SIZE];
        char names[4096] = {};

        int r = file_peek(at->file, before, header, sizeof(header), error);
        if (r <= 0 || peek_be32(header) != FDT_MAGIC ||
            peek_be32(header + FDT_FIELD_VERSION) != FDT_VERSION ||
            peek_be32(header + FDT_FIELD_SIZE) < FDT_HEADER_SIZE)
                return MIN(r, 0);

        layer->span = (Span){ before.start, before.start + peek_be32(header + FDT_FIELD_SIZE) };
        before.start += peek_be32(header + FDT_FIELD_STRINGS);
        r = file_peek(at->file, before, names,
                      MIN(peek_be32(header + FDT_FIELD_STRINGS_SIZE), sizeof(names)), error);
        if (r < 0)
                return r;

        if (layer->span.end <= at->image.start &&
            !memmem(names, sizeof(names), "data-size", sizeof("data-size")))
                return 1;
        return refuse(at, layer,
                      "the image is part of a FIT, whose hashes and signatures only mkimage can renew");
}

/* Every erase block has this header; the one that counts is where the image starts. */
static int ubi_detect(const Surroundings *at, Layer *layer, Error *error) {
        uint8_t header[UBI_HEADER_SIZE];

        int r = file_peek(at->file, (Span){ at->region.start, at->image.start }, header, sizeof(header),
                          error);
        if (r <= 0 || peek_be32(header) != UBI_MAGIC)
                return MIN(r, 0);

        if (at->region.start + peek_be32(header + UBI_FIELD_DATA_OFFSET) != at->image.start)
                return 0;
        return refuse(at, layer, "the image is a UBI volume, which only ubinize can lay out anew");
}

int verity_detect(const WrapperFile *file, Span span, Error *error) {
        uint8_t magic[8];

        int r = file_peek(file, span, magic, sizeof(magic), error);
        if (r <= 0)
                return r;
        return memcmp(magic, "verity\0", sizeof(magic)) == 0 || peek_le32(magic) == ANDROID_VERITY_MAGIC;
}

const LayerType layer_fit = { .name = "fit", .magic = FDT_MAGIC, .detect = fit_detect };
const LayerType layer_ubi = { .name = "ubi", .magic = UBI_MAGIC, .detect = ubi_detect };
