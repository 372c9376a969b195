/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TP-Link's header of 512 big-endian bytes, in versions 1 to 3. It has a salted MD5 of itself and all that
 * follows, the size of the flash partition (fw_length), and offsets and lengths of the kernel, the root file
 * system and the boot loader.
 *
 *     factory       | header | kernel | root | 0xff up to fw_length |
 *     sysupgrade    | header | kernel | root |
 *     recovery      | boot loader, or zeros | header | kernel | root | 0xff |
 *     stock         | header | boot loader | header | kernel | root | 0xff |
 *
 * Each header is a layer, which also takes in a boot loader before it. The root's offset is often wrong, and
 * is neither used nor changed. An MD5 of zeros is one that nothing checks, and stays so. */

#include "wrapper/device-tree.h"
#include "wrapper/digest.h"
#include "wrapper/layer.h"

#define HEADER_SIZE 512
#define MD5_SIZE 16
#define SECOND_MD5_V1 0x60
#define SIGNATURE_V3 0xd0
#define SIGNATURE_SIZE 128
#define JFFS2_MAGIC 0x1985

/* A boot loader fills whole erase blocks, and no more than this. */
#define BOOT_UNIT KIB(64)
#define BOOT_MAX MIB(1)

typedef enum TplinkWord {
        WORD_FW_LENGTH,
        WORD_KERNEL_OFFSET,
        WORD_KERNEL_LENGTH,
        WORD_ROOT_OFFSET,
        WORD_ROOT_LENGTH,
        WORD_BOOT_OFFSET,
        WORD_BOOT_LENGTH,
} TplinkWord;

typedef struct TplinkLayout {
        unsigned md5, words;  /* offsets in the header */
        const char *salts[2]; /* without and with a boot loader */
} TplinkLayout;

static const TplinkLayout layout_v1 = {
        0x4c,
        0x7c,
        { "\xdc\xd7\x3a\xa5\xc3\x95\x98\xfb\xdd\xf9\xe7\xf4\x0e\xae\x47\x38",
          "\x8c\xef\x33\x5b\xd5\xc5\xce\xfa\xa7\x9c\x28\xda\xb2\xe9\x0f\x42" },
};

static const TplinkLayout layout_v2 = {
        0x40,
        0x70,
        { "\xdc\xd7\x3a\xa5\xc3\x95\x98\xfb\xdc\xf9\xe7\xf4\x0e\xae\x47\x37",
          "\x8c\xef\x33\x5f\xd5\xc5\xce\xfa\xac\x9c\x28\xda\xb2\xe9\x0f\x42" },
};

typedef struct TplinkHeader {
        uint64_t start;
        const TplinkLayout *layout;
        uint8_t bytes[HEADER_SIZE];
} TplinkHeader;

typedef struct TplinkState {
        uint64_t header_start;
        const TplinkLayout *layout;
        Span image;
        const char *salt; /* NULL for an MD5 of zeros */
        bool kernel_only; /* the MD5 ends before the image, so the header stays as it is */
} TplinkState;

static const LayerSignature rsa_signature = {
        "the RSA signature in its TP-Link header",
        "only TP-Link can sign it again, so the stock firmware's upgrade page will refuse it",
};

static const LayerSignature second_md5 = {
        "the second MD5 in its TP-Link header",
        "its rule is unknown, so keep the original file in case the device checks it",
};

static size_t word_offset(const TplinkLayout *layout, TplinkWord word) {
        return layout->words + 4 * word;
}

static uint32_t header_word(const TplinkHeader *header, TplinkWord word) {
        return peek_be32(header->bytes + word_offset(header->layout, word));
}

/* There is no magic, so a header is known by its version and by the part that comes right after it. The
 * version does not settle the layout: OpenWrt also writes version 2 in that of version 1. */
static const TplinkLayout *find_layout(const uint8_t bytes[HEADER_SIZE]) {
        if (bytes[0] < 1 || bytes[0] > 3 || bytes[1] != 0 || bytes[2] != 0)
                return NULL;
        if (bytes[0] > 1 && (peek_be32(bytes + word_offset(&layout_v2, WORD_KERNEL_OFFSET)) == HEADER_SIZE ||
                             peek_be32(bytes + word_offset(&layout_v2, WORD_ROOT_OFFSET)) == HEADER_SIZE))
                return &layout_v2;
        if (bytes[0] < 3 && peek_be32(bytes + word_offset(&layout_v1, WORD_KERNEL_OFFSET)) == HEADER_SIZE)
                return &layout_v1;
        return NULL;
}

static int
search_piece(void *state, uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        TplinkHeader *header = state;

        for (size_t i = 0; i + HEADER_SIZE <= size; i += HEADER_SIZE) {
                header->layout = find_layout(bytes + i);
                if (header->layout) {
                        header->start = offset + i;
                        memcpy(header->bytes, bytes + i, HEADER_SIZE);
                        return 1;
                }
        }
        return 0;
}

/* Returns 1 with the first header that is aligned to its own size, in the region or else in the file. */
static int find_header(const LayerProbe *probe, TplinkHeader *ret, Error *error) {
        Span span = { probe->region.start, MIN(probe->image.start, probe->region.start + BOOT_MAX) };

        int r = file_visit(probe->file, span, search_piece, ret, error);
        if (r != 0 || span.start % HEADER_SIZE == 0)
                return r;

        span.start = align_from(span.start, HEADER_SIZE, 0);
        return file_visit(probe->file, span, search_piece, ret, error);
}

static int compute_md5(const WrapperFile *file,
                       const TplinkHeader *header,
                       const char *salt,
                       uint64_t end,
                       uint8_t ret[MD5_SIZE],
                       Error *error) {
        size_t field = header->layout->md5;
        Digest digest;

        int r = digest_init(&digest, DIGEST_MD5, error);
        if (r < 0)
                return r;

        digest_add(&digest, header->bytes, field);
        digest_add(&digest, salt, MD5_SIZE);
        digest_add(&digest, header->bytes + field + MD5_SIZE, HEADER_SIZE - field - MD5_SIZE);
        r = file_digest_add(file, (Span){ header->start + HEADER_SIZE, end }, &digest, error);
        digest_finish(&digest, ret);
        return r;
}

/* Returns 1 with the salt by which the stored MD5 is that of all up to `end`, or 0 if there is none. */
static int find_salt(
        const WrapperFile *file, const TplinkHeader *header, uint64_t end, const char **ret, Error *error) {
        bool has_boot_loader = header_word(header, WORD_BOOT_LENGTH) > 0;
        uint8_t computed[MD5_SIZE];

        /* An inner header may repeat the outer one's length of the boot loader, so the other is tried too.
         */
        for (unsigned i = 0; i < 2; i++) {
                const char *salt = header->layout->salts[has_boot_loader ^ i];

                int r = compute_md5(file, header, salt, end, computed, error);
                if (r < 0)
                        return r;
                if (memcmp(computed, header->bytes + header->layout->md5, MD5_SIZE) == 0) {
                        *ret = salt;
                        return 1;
                }
        }
        return 0;
}

/* The MD5 reaches to fw_length, or to the end of a file of another size. A header that was made for the
 * kernel alone covers only that. */
static int
check_md5(const LayerProbe *probe, const TplinkHeader *header, WrapperLayer *layer, Error *error) {
        TplinkState *state = layer->state;
        const uint64_t ends[] = {
                layer->span.end,
                probe->region.end,
                header->start + HEADER_SIZE + header_word(header, WORD_KERNEL_LENGTH),
        };

        if (field_is_blank(header->bytes + header->layout->md5, MD5_SIZE))
                return 0;
        if (!digest_available(DIGEST_MD5)) {
                layer->refusal = DIGEST_REFUSAL;
                return 0;
        }

        for (size_t i = 0; i < ELEMENTSOF(ends); i++) {
                if (ends[i] > probe->region.end || (i > 0 && ends[i] == ends[0]))
                        continue;

                int r = find_salt(probe->file, header, ends[i], &state->salt, error);
                if (r < 0)
                        return r;
                if (r == 0)
                        continue;

                state->kernel_only = ends[i] <= probe->image.start;
                if (!state->kernel_only)
                        layer->span.end = ends[i];
                return 0;
        }

        layer->damage = "the MD5 in the TP-Link header does not match";
        return 0;
}

/* Returns 1 if JFFS2 starts the erase block after the image, as in a dump of a flash that has been booted.
 */
static int overlay_is_in_use(const LayerProbe *probe, uint64_t flash_start, Error *error) {
        static const uint32_t erase_blocks[] = { KIB(4), KIB(64) };

        for (size_t i = 0; i < ELEMENTSOF(erase_blocks); i++) {
                uint64_t start = align_from(probe->image.end, erase_blocks[i], flash_start);
                uint8_t magic[2];

                int r = file_peek(probe->file, (Span){ MIN(start, probe->region.end), probe->region.end },
                                  magic, sizeof(magic), error);
                if (r <= 0)
                        return r;
                if (peek_le16(magic) == JFFS2_MAGIC || peek_le16(magic) == __builtin_bswap16(JFFS2_MAGIC))
                        return 1;
        }
        return 0;
}

static void find_signature(const TplinkHeader *header, WrapperLayer *layer) {
        if (header->layout == &layout_v1 && !field_is_blank(header->bytes + SECOND_MD5_V1, MD5_SIZE))
                layer->signature = second_md5;
        if (header->layout == &layout_v2 && !field_is_blank(header->bytes + SIGNATURE_V3, SIGNATURE_SIZE))
                layer->signature = rsa_signature;
}

static int
find_limit(const LayerProbe *probe, const TplinkHeader *header, WrapperLayer *layer, Error *error) {
        FirmwarePartition partition = { .parser = "tplink,firmware" };
        uint32_t fw_length = header_word(header, WORD_FW_LENGTH);

        if (fw_length > 0)
                layer->limit = (WrapperLimit){ header->start, fw_length, "the TP-Link header" };
        if (fw_length > 0 || !layer_may_search_limit(probe, layer))
                return 0;

        int r = firmware_partition_search(&partition, probe->file,
                                          (Span){ layer->inner.start, probe->image.start }, error);
        layer->limit = firmware_partition_limit(&partition, header->start);
        return r;
}

static int tplink_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        static const char *const names[] = { "tplink-v1", "tplink-v2", "tplink-v3" };
        TplinkHeader header;

        int r = find_header(probe, &header, error);
        if (r <= 0)
                return r;

        /* A header for a kernel alone may have no fw_length. One that ends before the image is another's. */
        uint32_t fw_length = header_word(&header, WORD_FW_LENGTH);
        uint64_t limit = header.start + (fw_length ?: UINT32_MAX);
        if (limit <= probe->image.start)
                return 0;

        *(TplinkState *) layer->state = (TplinkState){ .header_start = header.start,
                                                       .layout = header.layout,
                                                       .image = probe->image };
        layer->name = names[header.layout == &layout_v1 ? 0 : header.bytes[0] - 1];
        layer->span = (Span){ probe->region.start, MIN(probe->region.end, limit) };
        r = check_md5(probe, &header, layer, error);
        if (r < 0)
                return r;

        /* Where no boot loader would end, bytes may look like a header by chance. */
        layer->may_hide_checksums =
                header.start % BOOT_UNIT != 0 && (header.start - probe->region.start) % BOOT_UNIT != 0;
        if (layer->may_hide_checksums && layer->damage)
                return 0;

        /* The MD5 is checked on an upgrade only, and the device's first write breaks it. */
        r = layer->damage ? overlay_is_in_use(probe, header.start, error) : 0;
        if (r != 0)
                return MIN(r, 0);

        layer->inner = (Span){ header.start + HEADER_SIZE, layer->span.end };
        layer->rest = layer->span.end;
        layer->never_shrinks = layer->span.end == limit;
        layer->expects_other_data = true;
        layer->flash_start = header.start;
        find_signature(&header, layer);

        r = find_limit(probe, &header, layer, error);
        return r < 0 ? r : 1;
}

/* Tools differ on what the root's length is, so the new one follows the rule that explains the old. */
static uint32_t new_root_length(uint32_t old, const WrapperLayer *layer, const LayerPlan *plan) {
        static const uint32_t units[] = { 1, KIB(4), 4, KIB(1), KIB(64) };
        Span image = ((const TplinkState *) layer->state)->image;
        uint64_t size = plan->image_end - image.start, room = plan->end - image.start;

        if (old == 0 || old == UINT32_MAX)
                return old;
        if (old == layer->span.end - image.start && old != span_size(image))
                return room;

        for (size_t i = 0; i < ELEMENTSOF(units); i++)
                if (old == align_from(span_size(image), units[i], 0))
                        return MIN(align_from(size, units[i], 0), room);
        return MIN(MAX(old, size), room);
}

static int
tplink_update(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        const TplinkState *state = layer->state;
        TplinkHeader header = { state->header_start, state->layout };

        if (state->kernel_only)
                return 0;

        int r = file_read(output, header.start, header.bytes, HEADER_SIZE, error);
        if (r < 0)
                return r;

        uint8_t *root_length = header.bytes + word_offset(header.layout, WORD_ROOT_LENGTH),
                *kernel_length = header.bytes + word_offset(header.layout, WORD_KERNEL_LENGTH);
        poke_be32(root_length, new_root_length(peek_be32(root_length), layer, plan));

        /* In a combined file the root counts as part of the kernel. */
        if (layer->inner.start + peek_be32(kernel_length) == layer->inner.end)
                poke_be32(kernel_length, plan->inner_end - layer->inner.start);

        if (state->salt)
                r = compute_md5(output, &header, state->salt, plan->end, header.bytes + header.layout->md5,
                                error);
        return r < 0 ? r : file_write(output, header.start, header.bytes, HEADER_SIZE, error);
}

const LayerType layer_tplink = {
        .name = "tplink",
        .detect = tplink_detect,
        .update = tplink_update,
        .state_size = sizeof(TplinkState),
};
