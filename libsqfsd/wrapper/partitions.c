/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A disk with the image in one of its partitions. The table stays as it is, and sets the limit: the zeros
 * that follow may well be the start of the next file system. The file may end before the partition does. */

#include "wrapper/layer.h"

#define SECTOR 512

#define MBR_ENTRY(i) (446 + 16 * (i))
#define MBR_ENTRIES 4
#define MBR_SIGNATURE 510
#define MBR_FIELD_FIRST 8
#define MBR_FIELD_COUNT 12

#define GPT_FIELD_ENTRIES 72
#define GPT_FIELD_N_ENTRIES 80
#define GPT_FIELD_ENTRY_SIZE 84
#define GPT_ENTRY_RANGE 32
#define GPT_ENTRIES_MAX 256
#define SECTORS_MAX (UINT64_C(1) << 52)

/* Returns 1 and fills in the layer if the image starts this partition and fits into it. */
static int match_partition(const LayerProbe *probe, uint64_t first, uint64_t count, WrapperLayer *layer) {
        Span partition = { probe->region.start + first * SECTOR,
                           probe->region.start + (first + count) * SECTOR };

        if (first == 0 || first > SECTORS_MAX || count > SECTORS_MAX ||
            partition.start != probe->image.start || partition.end < probe->image.end)
                return 0;

        layer->span = probe->region;
        layer->inner = (Span){ partition.start, MIN(partition.end, probe->region.end) };
        layer->rest = layer->inner.end;
        layer->limit = (WrapperLimit){ partition.start, span_size(partition), "the partition table" };
        layer->never_shrinks = layer->limits_inner_only = true;
        return 1;
}

static int detect_gpt(const LayerProbe *probe, const uint8_t *header, WrapperLayer *layer, Error *error) {
        uint64_t table =
                probe->region.start + MIN(peek_le64(header + GPT_FIELD_ENTRIES), SECTORS_MAX) * SECTOR;
        uint64_t n_entries = MIN(peek_le32(header + GPT_FIELD_N_ENTRIES), GPT_ENTRIES_MAX);

        for (uint64_t i = 0; i < n_entries; i++) {
                Span entry = { table + i * peek_le32(header + GPT_FIELD_ENTRY_SIZE) + GPT_ENTRY_RANGE,
                               probe->image.start };
                uint8_t range[16];

                int r = file_peek(probe->file, entry, range, sizeof(range), error);
                if (r <= 0)
                        return r;
                if (match_partition(probe, peek_le64(range), peek_le64(range + 8) - peek_le64(range) + 1,
                                    layer))
                        return 1;
        }
        return 0;
}

static int partitions_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint8_t sectors[2 * SECTOR];

        int r = file_peek(probe->file, (Span){ probe->region.start, probe->image.start }, sectors,
                          sizeof(sectors), error);
        if (r <= 0 || peek_le16(sectors + MBR_SIGNATURE) != 0xaa55)
                return MIN(r, 0);

        /* Another partition may hold the hash tree of this one. */
        layer->may_hide_checksums = true;
        if (memcmp(sectors + SECTOR, "EFI PART", 8) == 0)
                return detect_gpt(probe, sectors + SECTOR, layer, error);

        for (unsigned i = 0; i < MBR_ENTRIES; i++) {
                const uint8_t *entry = sectors + MBR_ENTRY(i);

                if (match_partition(probe, peek_le32(entry + MBR_FIELD_FIRST),
                                    peek_le32(entry + MBR_FIELD_COUNT), layer))
                        return 1;
        }
        return 0;
}

const LayerType layer_partitions = { .name = "partition-table", .detect = partitions_detect };
