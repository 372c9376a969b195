/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A tar with the image in one of its members, as OpenWrt's sysupgrade files for NAND flash are. Only that
 * member's size and header checksum change, which a library that rewrites archives could not promise. */

#include <stdio.h>

#include "wrapper/layer.h"

#define BLOCK 512
#define FIELD_SIZE 124
#define FIELD_CHECKSUM 148
#define FIELD_TYPE 156
#define SIZE_LENGTH 12
#define CHECKSUM_LENGTH 8
#define MEMBER_SIZE_MAX 077777777777
#define MEMBERS_MAX 4096
#define SYSUPGRADE "sysupgrade-"

/* UINT64_MAX if the field is not a number. */
static uint64_t parse_octal(const uint8_t *field, size_t length) {
        char text[SIZE_LENGTH + 1] = {}, *end;

        memcpy(text, field, length);
        uint64_t value = strtoull(text, &end, 8);
        return end == text || value > MEMBER_SIZE_MAX ? UINT64_MAX : value;
}

static unsigned checksum(const uint8_t header[BLOCK]) {
        unsigned sum = 0;

        for (size_t i = 0; i < BLOCK; i++)
                sum += i >= FIELD_CHECKSUM && i < FIELD_CHECKSUM + CHECKSUM_LENGTH ? ' ' : header[i];
        return sum;
}

/* Returns 1 if a pax header may give the next member's size. */
static int overrides_size(const WrapperFile *file, Span records, Error *error) {
        char text[8 * BLOCK];

        if (span_size(records) > sizeof(text))
                return 1;

        int r = file_read(file, records.start, text, span_size(records), error);
        return r < 0 ? r : memmem(text, span_size(records), " size=", strlen(" size=")) != NULL;
}

static int tar_detect(const Surroundings *at, Layer *layer, Error *error) {
        uint64_t position = at->region.start;
        int overridden = 0;

        for (unsigned i = 0; i < MEMBERS_MAX; i++) {
                uint8_t header[BLOCK];

                int r = file_peek(at->file, (Span){ position, at->image.start }, header, sizeof(header),
                                  error);
                if (r <= 0)
                        return r;

                uint64_t size = parse_octal(header + FIELD_SIZE, SIZE_LENGTH);
                if (parse_octal(header + FIELD_CHECKSUM, CHECKSUM_LENGTH) != checksum(header) ||
                    size == UINT64_MAX)
                        return 0;

                Span member = { position + BLOCK, position + BLOCK + size };
                position = align_from(member.end, BLOCK, member.start);
                if (position > at->region.end)
                        return 0;

                if (at->image.start >= member.end) {
                        overridden = header[FIELD_TYPE] == 'x' ? overrides_size(at->file, member, error) : 0;
                        if (overridden < 0)
                                return overridden;
                        continue;
                }

                /* Any other archive may well hold a list of checksums. */
                layer->doubtful = !memmem(header, strlen("./" SYSUPGRADE), SYSUPGRADE, strlen(SYSUPGRADE));
                layer->name = layer->doubtful ? "tar" : "sysupgrade-tar";
                layer->refusal = overridden ? "its tar gives the image's size in a pax header" : NULL;
                layer->span = at->region;
                layer->inner = member;
                layer->rest = position;
                layer->unit = BLOCK;
                layer->growth_max = MEMBER_SIZE_MAX - MIN(position - member.start, MEMBER_SIZE_MAX);
                layer->sized = true;
                return 1;
        }
        return 0;
}

static int tar_update(const Layer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        uint64_t position = layer->inner.start - BLOCK;
        uint8_t header[BLOCK];

        int r = file_read(output, position, header, sizeof(header), error);
        if (r < 0)
                return r;

        (void) snprintf((char *) header + FIELD_SIZE, SIZE_LENGTH, "%011" PRIo64,
                        (plan->inner_end - layer->inner.start) & MEMBER_SIZE_MAX);
        (void) snprintf((char *) header + FIELD_CHECKSUM, CHECKSUM_LENGTH - 1, "%06o",
                        checksum(header) & 0777777);
        header[FIELD_CHECKSUM + CHECKSUM_LENGTH - 1] = ' ';
        return file_write(output, position, header, sizeof(header), error);
}

const LayerType layer_tar = { .name = "tar", .detect = tar_detect, .update = tar_update };
