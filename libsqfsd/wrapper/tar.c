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

static bool is_ustar(const TarHeader *header) {
        return memcmp(header->magic, "ustar", strlen("ustar")) == 0;
}

/* Vendors add members such as "root.md5sum" or "firmware.sig" to OpenWrt's CONTROL, kernel and root. */
static bool names_signature(const TarHeader *header) {
        static const char *const words[] = { "md5", "sha1", "sha2", "sha5", "sum", "sig", ".asc", "cert" };
        char name[sizeof(header->name) + 1] = {};

        memcpy(name, header->name, sizeof(header->name));
        for (size_t i = 0; i < ELEMENTSOF(words); i++)
                if (strcasestr(basename(name), words[i]))
                        return true;
        return false;
}

static void hold_member(const LayerProbe *probe, const TarHeader *header, Span member, WrapperLayer *layer) {
        /* A tar that is no sysupgrade file may have a member with checksums of the others. */
        bool is_sysupgrade = memmem(header->name, strlen("./" SYSUPGRADE), SYSUPGRADE, strlen(SYSUPGRADE));

        layer->name = is_sysupgrade ? "sysupgrade-tar" : "tar";
        layer->may_hide_checksums = layer->not_flashed = !is_sysupgrade;
        layer->span = probe->region;
        layer->inner = member;
        layer->rest = align_from(member.end, TAR_BLOCK, member.start);
        layer->unit = TAR_BLOCK;
        layer->growth_max = TAR_SIZE_MAX - MIN(layer->rest - member.start, TAR_SIZE_MAX);
}

/* Reads the header that starts `rest`, and moves that past its member. Returns 0 at the end of the archive,
 * which damage also is. */
static int read_member(const LayerProbe *probe,
                       Span *rest,
                       TarHeader *header,
                       Span *ret,
                       WrapperLayer *layer,
                       Error *error) {
        uint64_t size;

        int r = file_peek(probe->file, *rest, header, sizeof(*header), error);
        if (r <= 0)
                return r;
        if (!tar_header_checksum_matches(header) || !tar_header_get_size(header, &size)) {
                layer->damage = is_ustar(header) ? "the checksum of a tar header does not match" : NULL;
                return 0;
        }
        if (size > span_size(*rest) || ROUND_UP(size, TAR_BLOCK) > span_size(*rest) - TAR_BLOCK) {
                layer->damage = is_ustar(header) ? "a tar member passes the end of the file" : NULL;
                return 0;
        }

        *ret = (Span){ rest->start + TAR_BLOCK, rest->start + TAR_BLOCK + size };
        rest->start = align_from(ret->end, TAR_BLOCK, ret->start);
        return 1;
}

static int tar_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        Span rest = probe->region, member;
        int overridden = 0;
        TarHeader header;

        for (unsigned i = 0; i < MEMBERS_MAX; i++) {
                /* Up to the image's own member, a header has to lie before the image. */
                if (layer->rest == 0 && rest.start + TAR_BLOCK > probe->image.start)
                        return 0;

                int r = read_member(probe, &rest, &header, &member, layer, error);
                if (r < 0)
                        return r;
                if (r == 0)
                        break;

                if (layer->rest == 0 && probe->image.start < member.end) {
                        hold_member(probe, &header, member, layer);
                        layer->refusal =
                                overridden ? "its tar gives the image's size in a pax header" : NULL;
                } else if (header.type != TAR_TYPE_PAX && span_size(member) > 0 && names_signature(&header))
                        layer->signature = (LayerSignature){
                                "a member of its tar that is named like a checksum or signature",
                                "make that member anew"
                        };

                overridden = header.type == TAR_TYPE_PAX ? overrides_size(probe->file, member, error) : 0;
                if (overridden < 0)
                        return overridden;
        }

        if (layer->rest == 0 && layer->damage)
                return layer_damaged(probe, layer, layer->damage);
        return layer->rest > 0;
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
