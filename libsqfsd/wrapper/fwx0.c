/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* OpenWrt appends chunks of metadata or a signature to a sysupgrade file. Each ends in a big-endian trailer
 * with the chunk's size and a CRC of all that precedes the trailer. Each is a layer of its own. */

#include "wrapper/layer.h"

#define TRAILER_SIZE 16
#define FIELD_CRC 4
#define FIELD_TYPE 8
#define FIELD_SIZE 12
#define TYPE_SIGNATURE 0
#define PADDING_MAX 4096

typedef struct Fwx0State {
        uint32_t crc_inversion;
} Fwx0State;

/* Returns 1 with the trailer that ends the span. A layer around it may have added padding, such as a TRX's
 * zeros up to the next 4K, so the span's end is moved back over that. */
static int find_trailer(const WrapperFile *file, Span *span, uint8_t ret[TRAILER_SIZE], Error *error) {
        uint8_t tail[PADDING_MAX + TRAILER_SIZE];
        size_t size = MIN(span_size(*span), sizeof(tail));

        if (size < TRAILER_SIZE)
                return 0;

        int r = file_read(file, span->end - size, tail, size, error);
        if (r < 0)
                return r;

        for (size_t end = size; end >= TRAILER_SIZE; end--) {
                if (memcmp(tail + end - TRAILER_SIZE, "FWx0", 4) == 0) {
                        memcpy(ret, tail + end - TRAILER_SIZE, TRAILER_SIZE);
                        span->end -= size - end;
                        return 1;
                }
                if (tail[end - 1] != 0)
                        break;
        }
        return 0;
}

static int fwx0_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        Fwx0State *state = layer->state;
        Span after = { probe->image.end, probe->region.end };
        uint8_t trailer[TRAILER_SIZE];
        uint32_t crc = 0;

        int r = find_trailer(probe->file, &after, trailer, error);
        if (r <= 0)
                return r;

        /* Before padding, a trailer that does not match belongs to a layer further in. */
        bool padded = after.end < probe->region.end;
        uint32_t size = peek_be32(trailer + FIELD_SIZE);
        if (size < TRAILER_SIZE || size > span_size(after))
                return padded ? 0
                              : layer_damaged(probe, layer,
                                              "the size in the FWx0 trailer does not fit the file");

        r = file_crc32(probe->file, (Span){ probe->region.start, after.end - TRAILER_SIZE }, &crc, error);
        if (r < 0)
                return r;
        state->crc_inversion = layer_check_crc(layer, peek_be32(trailer + FIELD_CRC), crc,
                                               "the checksum in the FWx0 trailer does not match");
        if (padded && layer->damage)
                return 0;

        layer->span = (Span){ probe->region.start, after.end };
        layer->rest = after.end - size;
        layer->inner = (Span){ probe->region.start, layer->rest };
        if (trailer[FIELD_TYPE] == TYPE_SIGNATURE)
                layer->signature = (LayerSignature){
                        "the signature in its FWx0 trailer",
                        "take it off with fwtool -t -s, and sign again with usign and ucert if the device requires it"
                };
        return 1;
}

static int
fwx0_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const Fwx0State *state = layer->state;
        Span covered = { layer->span.start, plan->end - TRAILER_SIZE };
        uint8_t field[4];
        uint32_t crc = 0;

        int r = file_crc32(output, covered, &crc, error);
        if (r < 0)
                return r;

        poke_be32(field, crc ^ state->crc_inversion);
        return file_write(output, covered.end + FIELD_CRC, field, sizeof(field), error);
}

const LayerType layer_fwx0 = {
        .name = "fwx0",
        .detect = fwx0_detect,
        .update = fwx0_update,
        .state_size = sizeof(Fwx0State),
};
