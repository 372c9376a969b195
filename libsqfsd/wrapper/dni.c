/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Netgear's DNI: 128 bytes of text that name the device, the firmware, and one byte that makes the sum of
 * all bytes 0xff. */

#include "wrapper/layer.h"

#define HEADER_SIZE 128
#define PREFIX "device:"
#define TOTAL 0xff

static int
sum_piece(void *sum, _unused_ uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        uint8_t total = *(uint8_t *) sum;

        for (size_t i = 0; i < size; i++)
                total += bytes[i];
        *(uint8_t *) sum = total;
        return 0;
}

static int dni_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint8_t header[HEADER_SIZE], sum = 0;

        int r = file_peek(probe->file, layer_before_image(probe), header, sizeof(header), error);
        if (r <= 0 || memcmp(header, PREFIX, strlen(PREFIX)) != 0)
                return MIN(r, 0);

        r = file_visit(probe->file, probe->region, sum_piece, &sum, error);
        if (r < 0)
                return r;
        if (sum != TOTAL)
                layer->damage = "the DNI checksum does not match";

        layer->span = probe->region;
        layer->rest = probe->region.end - 1;
        layer->inner = (Span){ probe->region.start + HEADER_SIZE, layer->rest };
        layer->flash_start = layer->inner.start;
        return 1;
}

static int
dni_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        uint8_t sum = 0;

        int r = file_visit(output, (Span){ layer->span.start, plan->rest }, sum_piece, &sum, error);
        return r < 0 ? r : file_write(output, plan->rest, &(uint8_t){ TOTAL - sum }, 1, error);
}

const LayerType layer_dni = { .name = "dni", .detect = dni_detect, .update = dni_update };
