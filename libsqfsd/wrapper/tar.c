/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A tar with the image in one of its members, as OpenWrt's sysupgrade files for NAND flash are. Only that
 * member's size and header checksum change, which a library that rewrites archives could not promise. */

#include "tar/header.h"
#include "wrapper/layer.h"

#define MEMBERS_MAX 4096
#define SYSUPGRADE "sysupgrade-"

/* Returns 1 if a pax header may give the next member's size. */
static int overrides_size(const WrapperFile *file, Span records, Error *error) {
        char text[8 * TAR_BLOCK];

        if (span_size(records) > sizeof(text))
                return 1;

        int r = file_read(file, records.start, text, span_size(records), error);
        return r < 0 ? r : memmem(text, span_size(records), " size=", strlen(" size=")) != NULL;
}

static int tar_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint64_t position = probe->region.start;
        int overridden = 0;

        for (unsigned i = 0; i < MEMBERS_MAX; i++) {
                TarHeader header;
                uint64_t size;

                int r = file_peek(probe->file, (Span){ position, probe->image.start }, &header,
                                  sizeof(header), error);
                if (r <= 0)
                        return r;

                if (!tar_header_checksum_matches(&header) || !tar_header_get_size(&header, &size))
                        return 0;

                Span member = { position + TAR_BLOCK, position + TAR_BLOCK + size };
                position = align_from(member.end, TAR_BLOCK, member.start);
                if (position > probe->region.end)
                        return 0;

                if (probe->image.start >= member.end) {
                        overridden =
                                header.type == TAR_TYPE_PAX ? overrides_size(probe->file, member, error) : 0;
                        if (overridden < 0)
                                return overridden;
                        continue;
                }

                /* A tar that is no sysupgrade file may have a member with checksums of the others. */
                layer->may_hide_checksums =
                        !memmem(header.name, strlen("./" SYSUPGRADE), SYSUPGRADE, strlen(SYSUPGRADE));
                layer->name = layer->may_hide_checksums ? "tar" : "sysupgrade-tar";
                layer->refusal = overridden ? "its tar gives the image's size in a pax header" : NULL;
                layer->span = probe->region;
                layer->inner = member;
                layer->rest = position;
                layer->unit = TAR_BLOCK;
                layer->growth_max = TAR_SIZE_MAX - MIN(position - member.start, TAR_SIZE_MAX);
                return 1;
        }
        return 0;
}

static int
tar_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        uint64_t position = layer->inner.start - TAR_BLOCK;
        TarHeader header;

        int r = file_read(output, position, &header, sizeof(header), error);
        if (r < 0)
                return r;

        (void) TAR_PUT_NUMBER(header.size, plan->inner_end - layer->inner.start);
        tar_header_set_checksum(&header);
        return file_write(output, position, &header, sizeof(header), error);
}

const LayerType layer_tar = { .name = "tar", .detect = tar_detect, .update = tar_update };
