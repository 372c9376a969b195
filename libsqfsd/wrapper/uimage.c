/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* U-Boot's legacy image: a big-endian header with the data's size and CRC, and a CRC of its own. The data of
 * a multi-file image is a list of sizes that ends in 0, then the files, each padded to four bytes.
 *
 * Vendors change the magic, so a header is also known by its CRC. Some append bytes to the header, which
 * that CRC covers. */

#include "wrapper/device-tree.h"
#include "wrapper/layer.h"

#define UIMAGE_MAGIC 0x27051956
#define HEADER_SIZE 64
#define HEADER_SIZE_MAX 160
#define FIELD_HEADER_CRC 4
#define FIELD_SIZE 12
#define FIELD_DATA_CRC 24
#define FIELD_TYPE 30
#define TYPE_MULTI 4
#define FILES_MAX 64

/* U-Boot's own, Foxconn's, and that of SGE, who builds for D-Link. */
static const size_t header_sizes[] = { HEADER_SIZE, 96, HEADER_SIZE_MAX };

typedef struct UimageState {
        size_t header_size;
        uint64_t size_field; /* where a multi-file image has the inner part's size, or 0 */
} UimageState;

static uint32_t header_crc(const uint8_t *header, size_t size) {
        uint8_t blanked[HEADER_SIZE_MAX];

        memcpy(blanked, header, size);
        poke_be32(blanked + FIELD_HEADER_CRC, 0);
        return crc32_add(0, blanked, size);
}

/* The size for which the header's CRC is right, or 0. */
static size_t sound_header_size(const uint8_t *header, size_t available) {
        for (size_t i = 0; i < ELEMENTSOF(header_sizes) && header_sizes[i] <= available; i++)
                if (header_crc(header, header_sizes[i]) == peek_be32(header + FIELD_HEADER_CRC))
                        return header_sizes[i];
        return 0;
}

/* Narrows the layer to the file that the image starts in. */
static int find_file(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        UimageState *state = layer->state;
        uint8_t sizes[4 * (FILES_MAX + 1)] = {};
        size_t n_files = 0;

        int r = file_read(probe->file, layer->inner.start, sizes,
                          MIN(sizeof(sizes), span_size(layer->inner)), error);
        if (r < 0)
                return r;
        while (n_files < FILES_MAX && peek_be32(sizes + 4 * n_files) != 0)
                n_files++;

        uint64_t start = layer->inner.start + 4 * (n_files + 1);
        for (size_t i = 0; i < n_files && n_files < FILES_MAX && start <= probe->image.start; i++) {
                Span file = { start, start + peek_be32(sizes + 4 * i) };

                start = align_from(file.end, 4, file.start);
                if (probe->image.start >= file.end || file.end > layer->span.end)
                        continue;

                state->size_field = layer->inner.start + 4 * i;
                layer->inner = file;
                if (i + 1 < n_files && start <= layer->span.end) {
                        layer->rest = start;
                        layer->unit = 4;
                } else
                        layer->rest = file.end;
                return 0;
        }

        layer->refusal = "its multi-file uImage does not list the image";
        return 0;
}

/* `data` holds a kernel and perhaps the image. The kernel is whatever of it comes first. */
static int find_limit(const LayerProbe *probe, WrapperLayer *layer, Span data, Error *error) {
        FirmwarePartition partition = {};

        data.end = MIN(data.end, probe->image.start);
        int r = firmware_partition_search(&partition, probe->file, data, error);
        layer->limit = firmware_partition_limit(&partition, layer->span.start);
        return r;
}

static int uimage_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        UimageState *state = layer->state;
        uint64_t start = probe->region.start;
        uint8_t header[HEADER_SIZE_MAX];
        uint32_t crc = 0;

        if (probe->image.start < start + HEADER_SIZE)
                return 0;
        size_t available = MIN(probe->image.start - start, sizeof(header));
        int r = file_read(probe->file, start, header, available, error);
        if (r < 0)
                return r;

        size_t sound_size = sound_header_size(header, available);
        if (sound_size == 0 && peek_be32(header) != UIMAGE_MAGIC)
                return 0;

        state->header_size = sound_size ?: HEADER_SIZE;
        Span data = { start + state->header_size,
                      start + state->header_size + peek_be32(header + FIELD_SIZE) };
        if (probe->is_search && (data.end > probe->region.end || data.end <= probe->image.start))
                return 0;
        if (sound_size == 0)
                return layer_damaged(probe, layer, "the checksum of the uImage header does not match");
        if (data.end > probe->region.end)
                return layer_damaged(probe, layer, "the uImage passes the end of the file");

        layer->span = (Span){ start, data.end };
        r = file_crc32(probe->file, data, &crc, error);
        if (r < 0)
                return r;
        if (crc != peek_be32(header + FIELD_DATA_CRC))
                layer->damage = "the uImage checksum does not match";

        if (data.end > probe->image.start) {
                layer->inner = data;
                layer->rest = data.end;
                layer->growth_max = UINT32_MAX - span_size(data);
                layer->expects_other_data = true;
                r = header[FIELD_TYPE] == TYPE_MULTI ? find_file(probe, layer, error) : 0;
        }
        if (r >= 0 && layer_may_search_limit(probe, layer))
                r = find_limit(probe, layer, data, error);
        return r < 0 ? r : 1;
}

static int
uimage_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const UimageState *state = layer->state;
        Span data = { layer->span.start + state->header_size, plan->end };
        uint8_t header[HEADER_SIZE_MAX], file_size[4];
        uint32_t crc = 0;

        poke_be32(file_size, plan->inner_end - layer->inner.start);

        int r = state->size_field
                        ? file_write(output, state->size_field, file_size, sizeof(file_size), error)
                        : 0;
        if (r >= 0)
                r = file_crc32(output, data, &crc, error);
        if (r >= 0)
                r = file_read(output, layer->span.start, header, state->header_size, error);
        if (r < 0)
                return r;

        poke_be32(header + FIELD_SIZE, span_size(data));
        poke_be32(header + FIELD_DATA_CRC, crc);
        poke_be32(header + FIELD_HEADER_CRC, header_crc(header, state->header_size));
        return file_write(output, layer->span.start, header, state->header_size, error);
}

const LayerType layer_uimage = {
        .name = "uimage",
        .magic = UIMAGE_MAGIC,
        .detect = uimage_detect,
        .update = uimage_update,
        .state_size = sizeof(UimageState),
};
