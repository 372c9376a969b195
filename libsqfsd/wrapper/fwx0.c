/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* OpenWrt appends chunks of metadata or a signature to a sysupgrade file. Each ends in a big-endian trailer
 * with the chunk's size and a CRC of all that precedes the trailer. Each is a layer of its own. */

#include "wrapper/layer.h"

#define TRAILER_SIZE 16
#define FIELD_CRC 4
#define FIELD_TYPE 8
#define FIELD_SIZE 12
#define TYPE_SIGNATURE 0

typedef struct Fwx0State {
        uint32_t crc_inversion;
} Fwx0State;

static int fwx0_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        Fwx0State *state = layer->state;
        uint64_t room = probe->region.end - probe->image.end;
        uint8_t trailer[TRAILER_SIZE];
        uint32_t crc = 0;

        if (room < TRAILER_SIZE)
                return 0;

        Span covered = { probe->region.start, probe->region.end - TRAILER_SIZE };
        int r = file_read(probe->file, covered.end, trailer, sizeof(trailer), error);
        if (r < 0)
                return r;

        uint32_t size = peek_be32(trailer + FIELD_SIZE);
        if (memcmp(trailer, "FWx0", 4) != 0)
                return 0;
        if (size < TRAILER_SIZE || size > room)
                return layer_damaged(probe, layer, "the size in the FWx0 trailer does not fit the file");

        r = file_crc32(probe->file, covered, &crc, error);
        if (r < 0)
                return r;
        state->crc_inversion = layer_check_crc(layer, peek_be32(trailer + FIELD_CRC), crc,
                                               "the checksum in the FWx0 trailer does not match");

        layer->span = probe->region;
        layer->rest = probe->region.end - size;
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
