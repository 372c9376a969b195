/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Netgear's CHK: a big-endian header that ends in the board's name, then a kernel and a root file system.
 * The header has the length and the sum of each, the sum of both, and its own. Most files leave the root
 * empty, and have a whole TRX as the kernel. */

#include "wrapper/layer.h"

#define CHK_MAGIC 0x2a23245e /* "*#$^" */
#define FIELD_HEADER_SIZE 4
#define FIELD_SUM(part) (16 + 4 * (part))
#define FIELD_SIZE(part) (24 + 4 * (part))
#define FIELD_TOTAL_SUM 32
#define FIELD_HEADER_SUM 36
#define FIELDS_SIZE 40
#define HEADER_MAX 1024

enum {
        PART_KERNEL,
        PART_ROOT,
        N_PARTS,
};

/* Fletcher's two sums, except that they wrap at 32 bits and are folded to 16 only at the end. */
typedef struct ChkSum {
        uint32_t of_bytes, of_sums;
} ChkSum;

static int
sum_piece(void *state, _unused_ uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        ChkSum sum = *(ChkSum *) state;

        for (size_t i = 0; i < size; i++) {
                sum.of_bytes += bytes[i];
                sum.of_sums += sum.of_bytes;
        }
        *(ChkSum *) state = sum;
        return 0;
}

static uint32_t fold(uint32_t value) {
        value = (value & 0xffff) + (value >> 16);
        return (value + (value >> 16)) & 0xffff;
}

static void poke_sum(uint8_t *field, ChkSum sum) {
        poke_be32(field, fold(sum.of_sums) << 16 | fold(sum.of_bytes));
}

static Span part_span(const uint8_t *fields, uint64_t start, unsigned part) {
        start += peek_be32(fields + FIELD_HEADER_SIZE);
        if (part == PART_ROOT)
                start += peek_be32(fields + FIELD_SIZE(PART_KERNEL));
        return (Span){ start, start + peek_be32(fields + FIELD_SIZE(part)) };
}

/* Fills in the four sums, for the sizes that the fields state. */
static int compute_sums(const WrapperFile *file, uint64_t start, uint8_t fields[FIELDS_SIZE], Error *error) {
        Span board = { start + FIELDS_SIZE, part_span(fields, start, PART_KERNEL).start };
        ChkSum total = {}, header = {};

        for (unsigned part = 0; part < N_PARTS; part++) {
                Span span = part_span(fields, start, part);
                ChkSum sum = {};

                int r = file_visit(file, span, sum_piece, &sum, error);
                if (r < 0)
                        return r;
                poke_sum(fields + FIELD_SUM(part), sum);

                /* What came before counts once more for each byte of this part. */
                total.of_sums += total.of_bytes * (uint32_t) span_size(span) + sum.of_sums;
                total.of_bytes += sum.of_bytes;
        }
        poke_sum(fields + FIELD_TOTAL_SUM, total);

        poke_be32(fields + FIELD_HEADER_SUM, 0);
        (void) sum_piece(&header, start, fields, FIELDS_SIZE, error);
        int r = file_visit(file, board, sum_piece, &header, error);
        poke_sum(fields + FIELD_HEADER_SUM, header);
        return r;
}

static unsigned find_part(const uint8_t *fields, uint64_t start, uint64_t position) {
        return position < part_span(fields, start, PART_KERNEL).end ? PART_KERNEL : PART_ROOT;
}

static int chk_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint8_t fields[FIELDS_SIZE], computed[FIELDS_SIZE];
        uint64_t start = probe->region.start;

        int r = file_peek(probe->file, layer_before_image(probe), fields, sizeof(fields), error);
        if (r <= 0 || peek_be32(fields) != CHK_MAGIC)
                return MIN(r, 0);

        uint32_t header_size = peek_be32(fields + FIELD_HEADER_SIZE);
        if (header_size < FIELDS_SIZE || header_size > MIN(HEADER_MAX, probe->image.start - start))
                return 0;

        layer->span = (Span){ start, part_span(fields, start, PART_ROOT).end };
        if (layer->span.end > probe->region.end)
                return probe->is_search
                               ? 0
                               : layer_damaged(probe, layer, "the file is shorter than its CHK header says");
        if (layer->span.end <= probe->image.start)
                return 1;

        memcpy(computed, fields, sizeof(fields));
        r = compute_sums(probe->file, start, computed, error);
        if (r < 0)
                return r;
        if (memcmp(computed, fields, sizeof(fields)) != 0)
                layer->damage = "a checksum in the CHK header does not match";

        layer->inner = part_span(fields, start, find_part(fields, start, probe->image.start));
        layer->rest = layer->inner.end;
        layer->flash_start = layer->inner.start;
        layer->growth_max = UINT32_MAX - span_size(layer->inner);
        layer->expects_other_data = true;
        return 1;
}

static int
chk_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        uint64_t start = layer->span.start;
        uint8_t fields[FIELDS_SIZE];

        int r = file_read(output, start, fields, sizeof(fields), error);
        if (r < 0)
                return r;

        unsigned part = find_part(fields, start, layer->inner.start);
        poke_be32(fields + FIELD_SIZE(part), plan->inner_end - layer->inner.start);

        r = compute_sums(output, start, fields, error);
        return r < 0 ? r : file_write(output, start, fields, sizeof(fields), error);
}

const LayerType layer_chk = { "chk", CHK_MAGIC, chk_detect, chk_update };
