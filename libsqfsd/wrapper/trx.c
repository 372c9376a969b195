/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Broadcom's TRX: a little-endian header with the length of the whole, a CRC of all that follows the CRC,
 * and the offsets of three partitions, or of four in version 2. An offset of 0 is unused.
 *
 * The length need not reach the end of what is flashed. It may leave out the overlay marker, or the root
 * file system too, so that the CRC still holds once the device has written to its overlay. */

#include "wrapper/layer.h"
#include "wrapper/marker.h"

#define TRX_MAGIC 0x48445230 /* "HDR0" */
#define FIELD_LENGTH 4
#define FIELD_CRC 8
#define FIELD_FLAGS 12
#define FIELD_VERSION 14
#define FIELD_OFFSET(i) (16 + 4 * (i))
#define HEADER_MAX FIELD_OFFSET(4)

/* Version 2 counts failed boots in its fourth partition, and sums those bytes as if they were erased. */
#define BOOT_MARKS_OFFSET 22
#define BOOT_MARKS "\xff\xff\xff\xff\xff\xff\xff\xff"
#define BOOT_MARKS_SIZE 8

typedef struct TrxState {
        uint32_t crc_inversion;
} TrxState;

static unsigned count_partitions(const uint8_t *header) {
        return peek_le16(header + FIELD_VERSION) == 2 ? 4 : 3;
}

static int
trx_crc(const WrapperFile *file, uint64_t start, const uint8_t *header, uint32_t *crc, Error *error) {
        Span covered = { start + FIELD_FLAGS, start + peek_le32(header + FIELD_LENGTH) };
        uint32_t fourth = count_partitions(header) == 4 ? peek_le32(header + FIELD_OFFSET(3)) : 0;
        uint64_t marks = start + fourth + BOOT_MARKS_OFFSET;

        *crc = 0;
        if (fourth > 0 && marks + BOOT_MARKS_SIZE <= covered.end) {
                int r = file_crc32(file, (Span){ covered.start, marks }, crc, error);
                if (r < 0)
                        return r;
                *crc = crc32_add(*crc, BOOT_MARKS, BOOT_MARKS_SIZE);
                covered.start = marks + BOOT_MARKS_SIZE;
        }
        return file_crc32(file, covered, crc, error);
}

/* The partition that holds `position`. The header need not list the offsets in order. */
static Span find_partition(const uint8_t *header, Span whole, uint64_t position) {
        Span partition = { whole.start + FIELD_OFFSET(count_partitions(header)), whole.end };

        for (unsigned i = 0; i < count_partitions(header); i++) {
                uint64_t start = whole.start + peek_le32(header + FIELD_OFFSET(i));

                if (start <= position)
                        partition.start = MAX(partition.start, start);
                else
                        partition.end = MIN(partition.end, start);
        }
        return partition;
}

/* A partition after the image keeps the alignment that its offset has, up to 64 KiB, and moves only to make
 * room. But one that starts with OpenWrt's overlay marker (see marker.c) also follows an image that shrinks.
 */
static int plan_next_partition(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint64_t offset = layer->rest - layer->span.start;
        uint8_t first[MARKER_SIZE] = {};

        int r = file_peek(probe->file, (Span){ layer->rest, layer->span.end }, first, sizeof(first), error);
        if (r <= 0)
                return r;

        layer->unit = MIN(offset & -offset, KIB(64));
        layer->never_shrinks = memcmp(first, MARKER, MARKER_SIZE) != 0;
        return 0;
}

/* That tells a header with a wrong length from a stray magic. */
static bool lists_image(const uint8_t *header, const LayerProbe *probe) {
        for (unsigned i = 0; i < count_partitions(header); i++)
                if (probe->region.start + peek_le32(header + FIELD_OFFSET(i)) == probe->image.start)
                        return true;
        return false;
}

static int trx_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        TrxState *state = layer->state;
        uint8_t header[HEADER_MAX];
        uint32_t crc;

        int r = file_peek(probe->file, probe->region, header, sizeof(header), error);
        if (r <= 0 || peek_be32(header) != TRX_MAGIC)
                return MIN(r, 0);

        uint64_t body = probe->region.start + FIELD_OFFSET(count_partitions(header));
        layer->span = (Span){ probe->region.start, probe->region.start + peek_le32(header + FIELD_LENGTH) };
        if (peek_le16(header + FIELD_VERSION) > 2 || probe->image.start < body)
                return 0;
        if (layer->span.end < body || layer->span.end > probe->region.end)
                return lists_image(header, probe)
                               ? layer_damaged(probe, layer,
                                               "the length in the TRX header does not fit the file")
                               : 0;

        r = trx_crc(probe->file, layer->span.start, header, &crc, error);
        if (r < 0)
                return r;
        state->crc_inversion = layer_check_crc(layer, peek_le32(header + FIELD_CRC), crc,
                                               "the TRX checksum does not match");
        layer->flash_start = layer->span.start;
        if (layer->span.end <= probe->image.start)
                return 1;

        layer->inner = find_partition(header, layer->span, probe->image.start);
        layer->rest = layer->inner.end;
        layer->growth_max = UINT32_MAX - span_size(layer->span);
        layer->expects_other_data = true;

        r = plan_next_partition(probe, layer, error);
        return r < 0 ? r : 1;
}

static int
trx_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const TrxState *state = layer->state;
        uint64_t start = layer->span.start;
        uint8_t header[HEADER_MAX];
        uint32_t crc;

        int r = file_read(output, start, header, sizeof(header), error);
        if (r < 0)
                return r;

        poke_le32(header + FIELD_LENGTH, plan->end - start);
        for (unsigned i = 0; i < count_partitions(header); i++) {
                uint32_t offset = peek_le32(header + FIELD_OFFSET(i));

                if (start + offset >= layer->rest && start + offset <= layer->span.end)
                        poke_le32(header + FIELD_OFFSET(i), offset + plan->rest - layer->rest);
        }

        r = file_write(output, start, header, sizeof(header), error);
        if (r >= 0)
                r = trx_crc(output, start, header, &crc, error);
        if (r < 0)
                return r;

        poke_le32(header + FIELD_CRC, crc ^ state->crc_inversion);
        return file_write(output, start, header, sizeof(header), error);
}

const LayerType layer_trx = {
        .name = "trx",
        .magic = TRX_MAGIC,
        .detect = trx_detect,
        .update = trx_update,
        .state_size = sizeof(TrxState),
};
