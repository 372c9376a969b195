/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* CyberTAN's "code pattern", as on the Linksys WRT54G: 32 bytes before a TRX, with no size and no checksum.
 * It starts with the model's own pattern, such as W54G, W54S or E300, so it is known by its id. */

#include "wrapper/layer.h"

#define HEADER_SIZE 32
#define FIELD_ID 14

static int w54g_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint8_t header[HEADER_SIZE];

        int r = file_peek(probe->file, layer_before_image(probe), header, sizeof(header), error);
        if (r <= 0 || memcmp(header + FIELD_ID, "U2ND", 4) != 0)
                return MIN(r, 0);

        layer->span = probe->region;
        layer->inner = (Span){ probe->region.start + HEADER_SIZE, probe->region.end };
        layer->rest = probe->region.end;
        layer->flash_start = layer->inner.start;
        return 1;
}

const LayerType layer_w54g = { .name = "w54g", .detect = w54g_detect };
