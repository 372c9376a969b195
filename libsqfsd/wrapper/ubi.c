/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An image that --offset picks out of a UBI whose volumes cannot be read (ubi.h has those that can). Every
 * erase block starts with a header that says where the block's data begins. The header that counts is the
 * one whose data is the start of the image. */

#include "wrapper/layer.h"

#define UBI_MAGIC 0x55424923 /* "UBI#" */
#define UBI_HEADER_SIZE 64
#define UBI_FIELD_DATA_OFFSET 20

static int ubi_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint8_t header[UBI_HEADER_SIZE];

        int r = file_peek(probe->file, (Span){ probe->region.start, probe->image.start }, header,
                          sizeof(header), error);
        if (r <= 0 || peek_be32(header) != UBI_MAGIC)
                return MIN(r, 0);

        if (probe->region.start + peek_be32(header + UBI_FIELD_DATA_OFFSET) != probe->image.start)
                return 0;
        return layer_refuse(probe, layer,
                            "the image is in a UBI volume whose blocks cannot be put together");
}

const LayerType layer_ubi = { .name = "ubi", .magic = UBI_MAGIC, .detect = ubi_detect };
