/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The Singularity Image Format of Apptainer: a little-endian header, a table of descriptors, and the objects
 * that they describe. There are no checksums. An object's padded size includes the alignment *before* it,
 * and the header's data size reaches to the end of the last object. */

#include "wrapper/layer.h"

#define HEADER_SIZE 128
#define HEADER_MAGIC 32
#define HEADER_N_DESCRIPTORS 88
#define HEADER_TABLE 96
#define HEADER_DATA 112
#define HEADER_DATA_SIZE 120

#define DESCRIPTOR_SIZE 585
#define DESCRIPTORS_MAX 4096
#define FIELD_TYPE 0
#define FIELD_USED 4
#define FIELD_ID 5
#define FIELD_GROUP 9
#define FIELD_LINK 13
#define FIELD_OFFSET 17
#define FIELD_SIZE 25
#define FIELD_PADDED_SIZE 33

#define TYPE_SIGNATURE 0x4005
#define TYPE_OCI_BLOB 0x400b

#define USUAL_ALIGNMENT KIB(4)

typedef struct SifState {
        uint8_t *table;
        Span table_span;
        const uint8_t *holder; /* the descriptor of the object that the image starts in */
        const uint8_t *next;   /* that of the first object after it, if any */
} SifState;

#define FOR_EACH_OBJECT(descriptor, sif)                                                              \
        for (const uint8_t *descriptor = (sif)->table;                                                \
             descriptor < (sif)->table + span_size((sif)->table_span); descriptor += DESCRIPTOR_SIZE) \
                if (descriptor[FIELD_USED])

static void sif_state_done(void *state) {
        free(((SifState *) state)->table);
}

/* Returns false unless the range lies within `whole`, from whose start the offset counts. */
static bool locate(Span whole, uint64_t offset, uint64_t size, Span *ret) {
        *ret = (Span){ whole.start + offset, whole.start + offset + size };
        return offset <= span_size(whole) && size <= span_size(whole) - offset;
}

static bool locate_object(const WrapperLayer *layer, const uint8_t *descriptor, Span *ret) {
        return locate(layer->span, peek_le64(descriptor + FIELD_OFFSET), peek_le64(descriptor + FIELD_SIZE),
                      ret);
}

/* It is not recorded. More than the usual alignment is believed only as far as the padding shows it. */
static uint64_t object_alignment(const uint8_t *descriptor) {
        uint64_t offset = peek_le64(descriptor + FIELD_OFFSET), unit = USUAL_ALIGNMENT,
                 padding = peek_le64(descriptor + FIELD_PADDED_SIZE) - peek_le64(descriptor + FIELD_SIZE);

        while (unit <= padding && unit < MIB(1))
                unit *= 2;
        return MIN(unit, offset & -offset);
}

/* A signature is linked to one object, or to a group. It does not cover offsets. */
static bool signs(const uint8_t *descriptor, const uint8_t *object) {
        uint32_t link = peek_le32(descriptor + FIELD_LINK);

        return peek_le32(descriptor + FIELD_TYPE) == TYPE_SIGNATURE &&
               (link == peek_le32(object + FIELD_ID) || link == peek_le32(object + FIELD_GROUP));
}

static int plan_update(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        SifState *sif = layer->state;
        uint64_t next_start = layer->inner.end;
        Span object;

        if (peek_le32(sif->holder + FIELD_TYPE) == TYPE_OCI_BLOB)
                layer->refusal = "the image is an OCI layer in a SIF, whose manifests name it by its digest";

        FOR_EACH_OBJECT(descriptor, sif) {
                (void) locate_object(layer, descriptor, &object);
                if (signs(descriptor, sif->holder))
                        layer->signature = (LayerSignature){
                                "the signature in its SIF",
                                "remove it with apptainer sif del, and sign again with apptainer sign"
                        };
                if (descriptor == sif->holder || object.end <= layer->inner.start)
                        continue;
                if (object.start < layer->inner.end)
                        layer->damage = "objects of the SIF overlap";

                layer->unit = MAX(layer->unit, object_alignment(descriptor));
                if (!sif->next || object.start < next_start) {
                        sif->next = descriptor;
                        next_start = object.start;
                }
        }
        return layer_align_rest(probe, layer, MAX(next_start, layer->inner.end), error);
}

static int sif_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        SifState *sif = layer->state;
        uint8_t header[HEADER_SIZE];
        Span data, object;

        int r = file_peek(probe->file, (Span){ probe->region.start, probe->image.start }, header,
                          sizeof(header), error);
        if (r <= 0 || memcmp(header + HEADER_MAGIC, "SIF_MAGIC", sizeof("SIF_MAGIC")) != 0)
                return MIN(r, 0);

        layer->not_flashed = true;
        uint64_t n_descriptors = peek_le64(header + HEADER_N_DESCRIPTORS);
        if (n_descriptors > DESCRIPTORS_MAX)
                return layer_refuse(probe, layer, "its SIF has more than 4096 descriptors");
        if (!locate(probe->region, peek_le64(header + HEADER_TABLE), n_descriptors * DESCRIPTOR_SIZE,
                    &sif->table_span) ||
            !locate(probe->region, peek_le64(header + HEADER_DATA), peek_le64(header + HEADER_DATA_SIZE),
                    &data) ||
            n_descriptors == 0 || sif->table_span.start < probe->region.start + HEADER_SIZE ||
            sif->table_span.end > data.start)
                return layer_damaged(probe, layer, "the sizes in the SIF header are wrong");

        sif->table = malloc(span_size(sif->table_span));
        if (!sif->table)
                return error_oom(error);
        r = file_read(probe->file, sif->table_span.start, sif->table, span_size(sif->table_span), error);
        if (r < 0)
                return r;

        layer->span = (Span){ probe->region.start, data.end };
        FOR_EACH_OBJECT(descriptor, sif) {
                if (!locate_object(layer, descriptor, &object) || object.start < data.start)
                        return layer_damaged(probe, layer, "an object of the SIF lies outside its data");
                if (object.start <= probe->image.start && probe->image.start < object.end) {
                        sif->holder = descriptor;
                        layer->inner = object;
                }
        }
        if (!sif->holder)
                return layer_damaged(probe, layer, "no descriptor of the SIF lists the image");

        r = plan_update(probe, layer, error);
        return r < 0 ? r : 1;
}

/* The amount wraps around if it is negative. */
static int add_to_field(const WrapperFile *output, uint64_t field, uint64_t amount, Error *error) {
        uint8_t bytes[8];

        int r = file_read(output, field, bytes, sizeof(bytes), error);
        if (r < 0)
                return r;
        poke_le64(bytes, peek_le64(bytes) + amount);
        return file_write(output, field, bytes, sizeof(bytes), error);
}

static int
sif_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const SifState *sif = layer->state;
        uint64_t growth = plan->inner_end - layer->inner.end, shift = plan->rest - layer->rest;

        int r = add_to_field(output, layer->span.start + HEADER_DATA_SIZE, shift, error);
        FOR_EACH_OBJECT(descriptor, sif) {
                uint64_t at = sif->table_span.start + (descriptor - sif->table);

                if (r >= 0 && descriptor == sif->holder)
                        r = add_to_field(output, at + FIELD_SIZE, growth, error);
                if (r >= 0 && descriptor == sif->holder)
                        r = add_to_field(output, at + FIELD_PADDED_SIZE, growth, error);
                if (r >= 0 && descriptor == sif->next)
                        r = add_to_field(output, at + FIELD_PADDED_SIZE, shift - growth, error);
                if (r >= 0 && layer->span.start + peek_le64(descriptor + FIELD_OFFSET) >= layer->inner.end)
                        r = add_to_field(output, at + FIELD_OFFSET, shift, error);
        }
        return r;
}

const LayerType layer_sif = {
        .name = "sif",
        .detect = sif_detect,
        .update = sif_update,
        .state_size = sizeof(SifState),
        .state_done = sif_state_done,
};
