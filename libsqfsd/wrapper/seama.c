/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Seama, from D-Link and others. An entity is a big-endian header with the size and the MD5 of its data,
 * some metadata, and that data. A seal is a header of size 0 with no MD5, whose metadata names the model;
 * one entity or several follow it.
 *
 * In D-Link's own files a "PaCkImGs" tag precedes the root file system, and tells the kernel its size. */

#include "wrapper/device-tree.h"
#include "wrapper/digest.h"
#include "wrapper/layer.h"

#define SEAMA_MAGIC 0x5ea3a417
#define FIELD_METADATA_SIZE 4 /* the upper half is reserved */
#define FIELD_SIZE 8
#define FIELD_MD5 12
#define MD5_SIZE 16
#define ENTITIES_MAX 16

#define TAG "--PaCkImGs--"
#define TAG_SIZE 32
#define TAG_FIELD_SIZE 16

typedef struct SeamaState {
        bool is_seal;
        uint64_t tag_end; /* 0 without a tag */
} SeamaState;

/* Returns 1 if a header starts the span, with where its data would lie. That is empty for a seal. */
static int read_header(const WrapperFile *file, Span span, Span *ret_data, Error *error) {
        uint8_t header[FIELD_MD5];

        int r = file_peek(file, span, header, sizeof(header), error);
        if (r <= 0 || peek_be32(header) != SEAMA_MAGIC)
                return MIN(r, 0);

        uint32_t size = peek_be32(header + FIELD_SIZE);
        uint64_t start = span.start + FIELD_MD5 + (size > 0 ? MD5_SIZE : 0) +
                         (peek_be32(header + FIELD_METADATA_SIZE) & 0xffff);
        *ret_data = (Span){ start, start + size };
        return 1;
}

static int check_md5(const WrapperFile *file, uint64_t start, Span data, WrapperLayer *layer, Error *error) {
        uint8_t stored[MD5_SIZE], computed[MD5_SIZE];

        if (!digest_available(DIGEST_MD5)) {
                layer->refusal = DIGEST_REFUSAL;
                return 0;
        }

        int r = file_read(file, start + FIELD_MD5, stored, sizeof(stored), error);
        if (r >= 0)
                r = file_digest(file, data, DIGEST_MD5, computed, error);
        if (r >= 0 && memcmp(stored, computed, MD5_SIZE) != 0)
                layer->damage = "the MD5 in the Seama header does not match";
        return r;
}

/* An entity is found only by the sizes of those before it, so the ones after the image's move with it. */
static int add_later_entities(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        for (unsigned i = 0; i < ENTITIES_MAX; i++) {
                Span rest = { layer->span.end, probe->region.end }, data;

                int r = read_header(probe->file, rest, &data, error);
                if (r <= 0 || data.end > rest.end || span_size(data) == 0)
                        return MIN(r, 0);

                r = check_md5(probe->file, rest.start, data, layer, error);
                if (r < 0)
                        return r;
                layer->span.end = data.end;
        }
        return 0;
}

static int find_tag(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        SeamaState *state = layer->state;
        uint8_t tag[TAG_SIZE];

        if (probe->image.start - layer->inner.start < TAG_SIZE)
                return 0;

        int r = file_read(probe->file, probe->image.start - TAG_SIZE, tag, sizeof(tag), error);
        if (r < 0 || memcmp(tag, TAG, strlen(TAG)) != 0)
                return r;

        if (peek_be32(tag + TAG_FIELD_SIZE) == layer->inner.end - probe->image.start)
                state->tag_end = probe->image.start;
        else
                layer->may_hide_checksums = true;
        return 0;
}

static int find_limit(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        FirmwarePartition partition = { .parser = "seama" };

        int r = firmware_partition_search(&partition, probe->file,
                                          (Span){ layer->inner.start, probe->image.start }, error);
        layer->limit = firmware_partition_limit(&partition, layer->span.start);
        return r;
}

static int seama_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        SeamaState *state = layer->state;
        Span data;

        int r = read_header(probe->file, layer_before_image(probe), &data, error);
        if (r <= 0 || data.start > probe->image.start)
                return MIN(r, 0);
        if (probe->is_search && (data.end > probe->region.end || data.end <= probe->image.start) &&
            span_size(data) > 0)
                return 0;
        if (data.end > probe->region.end)
                return layer_damaged(probe, layer, "the file is shorter than its Seama header says");

        state->is_seal = span_size(data) == 0;
        if (state->is_seal) {
                Span first;

                r = read_header(probe->file, (Span){ data.start, probe->image.start }, &first, error);
                if (r <= 0)
                        return r;

                layer->span = probe->region;
                layer->inner = (Span){ data.start, probe->region.end };
                layer->rest = probe->region.end;
                return 1;
        }

        layer->span = (Span){ probe->region.start, data.end };
        layer->flash_start = layer->span.start;
        r = check_md5(probe->file, layer->span.start, data, layer, error);
        if (r < 0 || data.end <= probe->image.start)
                return r < 0 ? r : 1;

        layer->inner = data;
        layer->rest = data.end;
        layer->growth_max = UINT32_MAX - span_size(data);
        layer->expects_other_data = true;

        r = find_tag(probe, layer, error);
        if (r >= 0)
                r = add_later_entities(probe, layer, error);
        if (r >= 0 && layer_may_search_limit(probe, layer))
                r = find_limit(probe, layer, error);
        return r < 0 ? r : 1;
}

static int update_tag(uint64_t tag_end, uint64_t data_end, const WrapperFile *output, Error *error) {
        uint8_t size[4];

        poke_be32(size, data_end - tag_end);
        return file_write(output, tag_end - TAG_SIZE + TAG_FIELD_SIZE, size, sizeof(size), error);
}

static int
seama_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const SeamaState *state = layer->state;
        Span data = { layer->inner.start, plan->inner_end };
        uint8_t fields[4 + MD5_SIZE];

        if (state->is_seal)
                return 0;

        poke_be32(fields, span_size(data));
        int r = state->tag_end > 0 ? update_tag(state->tag_end, data.end, output, error) : 0;
        if (r >= 0)
                r = file_digest(output, data, DIGEST_MD5, fields + 4, error);
        return r < 0 ? r : file_write(output, layer->span.start + FIELD_SIZE, fields, sizeof(fields), error);
}

const LayerType layer_seama = { "seama", SEAMA_MAGIC, seama_detect, seama_update,
                                .state_size = sizeof(SeamaState) };
