/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reads the headers of a UBI (ubi.h), and decides which blocks count as Linux does when it attaches one.
 * Linux is told the size of a block and where the flash ends. Here both are inferred from the EC headers. */

#include <stdarg.h>
#include <stdio.h>

#include "wrapper/ubi.h"

/* Every size of block is a multiple of this. */
#define BLOCK_UNIT 256
#define BLOCK_MIN KIB(4)

/* Erased and bad blocks have no header, so one distance between headers does not tell the size. */
#define DISTANCES_SAMPLED 16

/* A longer run of blocks that are not UBI's is another partition, not a patch of bad blocks. */
#define BAD_BLOCKS_IN_A_ROW 8

Ubi *ubi_unref(Ubi *ubi) {
        if (ubi && --ubi->n_references == 0) {
                array_done(&ubi->blocks);
                array_done(&ubi->lebs);
                free(ubi);
        }
        return NULL;
}

int ubi_read(const Ubi *ubi, uint64_t offset, void *bytes, size_t size, Error *error) {
        const WrapperFile file = cancelable_file(&ubi->file);
        size_t n = offset < ubi->span.end ? MIN(size, ubi->span.end - offset) : 0;

        memset((uint8_t *) bytes + n, 0xff, size - n);
        return file_read(&file, offset, bytes, n, error);
}

_printf_(2, 3) static void note_damage(Ubi *ubi, const char *format, ...) {
        va_list arguments;

        va_start(arguments, format);
        if (!ubi->damage[0])
                (void) vsnprintf(ubi->damage, sizeof(ubi->damage), format, arguments);
        va_end(arguments);
}

/* Whether a sound EC header is of this UBI. An image sequence number of 0 goes with any. */
static bool belongs(const Ubi *ubi, const uint8_t *header) {
        uint32_t ours = peek_be32(ubi->ec_header + UBI_EC_IMAGE_SEQUENCE),
                 theirs = peek_be32(header + UBI_EC_IMAGE_SEQUENCE);

        return peek_be32(header + UBI_EC_VID_OFFSET) == ubi->vid_offset &&
               peek_be32(header + UBI_EC_DATA_OFFSET) == ubi->data_offset &&
               (ours == theirs || ours == 0 || theirs == 0);
}

typedef struct UbiSpacing {
        const Ubi *ubi;
        uint64_t divisor; /* the greatest that the distances have in common */
        unsigned n_distances;
} UbiSpacing;

static int
sample_distances(void *state, uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        UbiSpacing *spacing = state;

        for (size_t i = 0; i + UBI_HEADER_SIZE <= size; i += BLOCK_UNIT) {
                if (!ubi_is_ec_header(bytes + i) || !belongs(spacing->ubi, bytes + i))
                        continue;

                uint64_t a = offset + i - spacing->ubi->span.start, b = spacing->divisor;
                while (b > 0) {
                        uint64_t rest = a % b;
                        a = b;
                        b = rest;
                }

                /* A header off every possible grid is of another UBI in the same file. */
                if (a < BLOCK_MIN || a <= spacing->ubi->data_offset)
                        continue;
                spacing->divisor = a;
                if (++spacing->n_distances == DISTANCES_SAMPLED)
                        return 1;
        }
        return 0;
}

static int find_geometry(Ubi *ubi, Error *error) {
        const WrapperFile file = cancelable_file(&ubi->file);
        UbiSpacing spacing = { ubi };

        int r = ubi_read(ubi, ubi->span.start, ubi->ec_header, UBI_HEADER_SIZE, error);
        if (r < 0)
                return r;
        ubi->vid_offset = peek_be32(ubi->ec_header + UBI_EC_VID_OFFSET);
        ubi->data_offset = peek_be32(ubi->ec_header + UBI_EC_DATA_OFFSET);

        Span sampled = { ubi->span.start, MIN(ubi->span.end, ubi->span.start + 4 * UBI_BLOCK_MAX) };
        r = file_visit(&file, sampled, sample_distances, &spacing, error);
        if (r < 0)
                return r;

        if (ubi->vid_offset < UBI_HEADER_SIZE ||
            (uint64_t) ubi->vid_offset + UBI_HEADER_SIZE > ubi->data_offset ||
            (uint64_t) ubi->data_offset + UBI_RECORD_SIZE > spacing.divisor ||
            spacing.divisor > UBI_BLOCK_MAX)
                return error_set(error, -EBADMSG, "its UBI headers do not tell the size of an erase block");
        ubi->block_size = spacing.divisor;
        return 0;
}

static void parse_vid_header(const uint8_t *header, UbiBlock *block) {
        block->state = UBI_BLOCK_MAPPED;
        block->is_static = header[UBI_VID_TYPE] == UBI_TYPE_STATIC;
        block->is_copy = header[UBI_VID_COPY];
        block->volume = peek_be32(header + UBI_VID_VOLUME);
        block->leb = peek_be32(header + UBI_VID_LEB);
        block->data_size = peek_be32(header + UBI_VID_DATA_SIZE);
        block->used_lebs = peek_be32(header + UBI_VID_USED_LEBS);
        block->data_crc = peek_be32(header + UBI_VID_DATA_CRC);
        block->sequence = (uint64_t) peek_be32(header + UBI_VID_SEQUENCE) << 32 |
                          peek_be32(header + UBI_VID_SEQUENCE + 4);
}

/* Returns 1, or 0 for a block of another UBI. `ret_fault` names a damaged header, or is NULL. */
static int read_block(const Ubi *ubi, uint64_t offset, UbiBlock *ret, const char **ret_fault, Error *error) {
        uint8_t ec[UBI_HEADER_SIZE], vid[UBI_HEADER_SIZE];

        *ret = (UbiBlock){ .offset = offset };
        *ret_fault = NULL;
        int r = ubi_read(ubi, offset, ec, sizeof(ec), error);
        if (r >= 0)
                r = ubi_read(ubi, offset + ubi->vid_offset, vid, sizeof(vid), error);
        if (r < 0)
                return r;

        bool has_ec = ubi_is_ec_header(ec);
        if (has_ec && !belongs(ubi, ec))
                return 0;

        if (has_ec && memcmp(ec + UBI_EC_EOF, "EOF", 3) == 0)
                ret->state = UBI_BLOCK_EOF;
        else if (memcmp(vid, UBI_VID_MAGIC, UBI_MAGIC_SIZE) == 0 && ubi_crc_matches(vid, sizeof(vid)))
                parse_vid_header(vid, ret);
        else if (has_ec && bytes_all_equal(vid, sizeof(vid), 0xff))
                ret->state = UBI_BLOCK_FREE;
        else if (has_ec)
                *ret_fault = "VID";
        else if (bytes_all_equal(ec, sizeof(ec), 0xff) && bytes_all_equal(vid, sizeof(vid), 0xff))
                ret->state = UBI_BLOCK_ERASED;

        if (!has_ec && (ret->state == UBI_BLOCK_MAPPED || memcmp(ec, UBI_EC_MAGIC, UBI_MAGIC_SIZE) == 0))
                *ret_fault = "EC";
        return 1;
}

/* The first blocks may have been passed over for their damaged EC headers. */
static int find_start(Ubi *ubi, uint64_t earliest, Error *error) {
        while (ubi->span.start - earliest >= ubi->block_size) {
                const char *fault;
                UbiBlock block;

                int r = read_block(ubi, ubi->span.start - ubi->block_size, &block, &fault, error);
                if (r <= 0 || !fault)
                        return r;
                ubi->span.start = block.offset;
        }
        return 0;
}

/* What has been seen of a UBI that cannot occur in it again. */
typedef struct UbiLandmarks {
        bool has_eof, has_table[2];
        uint64_t table_sequence[2];
} UbiLandmarks;

/* Two UBIs that were built together share their image sequence number, and may follow each other. */
static bool starts_next_ubi(UbiLandmarks *seen, const UbiBlock *block) {
        seen->has_eof |= block->state == UBI_BLOCK_EOF;
        if (block->state != UBI_BLOCK_MAPPED)
                return false;
        if (seen->has_eof)
                return true;
        if (block->volume != UBI_LAYOUT_VOLUME || block->leb > 1)
                return false;
        if (seen->has_table[block->leb])
                return seen->table_sequence[block->leb] == block->sequence;

        seen->has_table[block->leb] = true;
        seen->table_sequence[block->leb] = block->sequence;
        return false;
}

static int read_blocks(Ubi *ubi, Error *error) {
        uint64_t offset = ubi->span.start;
        size_t n_ours = 0, n_bad = 0;
        UbiLandmarks seen = {};

        for (; offset < ubi->span.end && n_bad <= BAD_BLOCKS_IN_A_ROW; offset += ubi->block_size) {
                const char *fault;
                UbiBlock block;

                int r = read_block(ubi, offset, &block, &fault, error);
                if (r < 0)
                        return r;
                if (r == 0 || starts_next_ubi(&seen, &block))
                        break;
                if (array_append(&ubi->blocks, block) < 0)
                        return error_oom(error);

                if (fault)
                        note_damage(ubi, "the %s header of the UBI block at offset %" PRIu64 " is damaged",
                                    fault, offset);
                if (fault || (block.state != UBI_BLOCK_OTHER && block.state != UBI_BLOCK_ERASED)) {
                        n_ours = ubi->blocks.n;
                        n_bad = 0;
                } else
                        n_bad += block.state == UBI_BLOCK_OTHER;
        }

        if (offset == ubi->span.end && n_bad == 0)
                ubi->n_erased_after = ubi->blocks.n - n_ours;
        ubi->blocks.n = n_ours;
        ubi->span.end = MIN(ubi->span.end, ubi->span.start + (uint64_t) n_ours * ubi->block_size);
        return 0;
}

static int check_data_crc(const Ubi *ubi, UbiBlock *block, Error *error) {
        const WrapperFile file = cancelable_file(&ubi->file);
        Span data = { block->offset + ubi->data_offset,
                      block->offset + ubi->data_offset + block->data_size };
        uint32_t crc = 0;

        if (!block->is_static && !block->is_copy)
                return 0;

        block->crc_is_wrong = data.end > MIN(block->offset + ubi->block_size, ubi->span.end);
        if (block->crc_is_wrong)
                return 0;

        int r = file_crc32(&file, data, &crc, error);
        block->crc_is_wrong = ~crc != block->data_crc;
        return r;
}

static bool is_same_leb(const UbiBlock *a, const UbiBlock *b) {
        return a->volume == b->volume && a->leb == b->leb;
}

/* By volume and LEB, and the newest copy first. */
static int compare_blocks(const void *left, const void *right) {
        const UbiBlock *a = *(UbiBlock *const *) left, *b = *(UbiBlock *const *) right;

        if (a->volume != b->volume)
                return CMP(a->volume, b->volume);
        return CMP(a->leb, b->leb) ?: CMP(b->sequence, a->sequence) ?: CMP(a->offset, b->offset);
}

static int choose_current_blocks(Ubi *ubi, Error *error) {
        size_t n = 0;

        for (size_t i = 0; i < ubi->blocks.n; i++)
                if (ubi->blocks.items[i].state == UBI_BLOCK_MAPPED &&
                    array_append(&ubi->lebs, &ubi->blocks.items[i]) < 0)
                        return error_oom(error);
        if (ubi->lebs.n > 0)
                qsort(ubi->lebs.items, ubi->lebs.n, sizeof(UbiBlock *), compare_blocks);

        UbiBlock **lebs = ubi->lebs.items;
        for (size_t i = 0; i < ubi->lebs.n; i++) {
                UbiBlock *block = lebs[i];
                bool has_older = i + 1 < ubi->lebs.n && is_same_leb(block, lebs[i + 1]);

                if (n > 0 && is_same_leb(block, lebs[n - 1]))
                        continue;
                if (has_older && lebs[i + 1]->sequence == block->sequence)
                        note_damage(ubi, "two UBI blocks claim to be block %" PRIu32 " of volume %" PRIu32,
                                    block->leb, block->volume);

                int r = check_data_crc(ubi, block, error);
                if (r < 0)
                        return r;

                /* The power failed while the block was being copied, so the original still counts. */
                if (block->crc_is_wrong && block->is_copy && has_older)
                        continue;
                if (block->crc_is_wrong)
                        note_damage(ubi, "the data CRC of the UBI block at offset %" PRIu64 " is wrong",
                                    block->offset);
                block->is_current = true;
                lebs[n++] = block;
        }
        ubi->lebs.n = n;
        return 0;
}

/* Returns 1 if the block holds a sound table, which is then in `ubi->table`. */
static int read_table_copy(Ubi *ubi, const UbiBlock *block, Error *error) {
        uint8_t table[UBI_VOLUMES_MAX][UBI_RECORD_SIZE];
        size_t size = (size_t) ubi->n_records * UBI_RECORD_SIZE;

        int r = ubi_read(ubi, block->offset + ubi->data_offset, table, size, error);
        if (r < 0)
                return r;

        for (uint32_t i = 0; i < ubi->n_records; i++)
                if (!ubi_crc_matches(table[i], UBI_RECORD_SIZE) ||
                    peek_be32(table[i] + UBI_RECORD_DATA_PAD) >= ubi->block_size - ubi->data_offset)
                        return 0;

        memcpy(ubi->table, table, size);
        return 1;
}

static int read_table(Ubi *ubi, Error *error) {
        unsigned n_sound = 0;

        ubi->n_records = MIN((ubi->block_size - ubi->data_offset) / UBI_RECORD_SIZE, UBI_VOLUMES_MAX);

        /* The first copy is written first, so it wins by being read last. */
        for (size_t i = ubi->lebs.n; i-- > 0;) {
                const UbiBlock *block = ubi->lebs.items[i];
                if (block->volume != UBI_LAYOUT_VOLUME || block->leb > 1)
                        continue;

                int r = read_table_copy(ubi, block, error);
                if (r < 0)
                        return r;
                n_sound += r;
        }

        if (n_sound == 0)
                return error_set(
                        error, -EBADMSG,
                        "its UBI has no sound volume table; if it is a dump of NAND flash, leave out the spare (OOB) bytes");
        if (n_sound == 1)
                note_damage(ubi, "one copy of the UBI volume table is damaged or missing");
        return 0;
}

UbiVolume ubi_volume(Ubi *ubi, uint32_t id) {
        const uint8_t *record = ubi->table[id];
        size_t first = 0, end;

        while (first < ubi->lebs.n && ubi->lebs.items[first]->volume < id)
                first++;
        for (end = first; end < ubi->lebs.n && ubi->lebs.items[end]->volume == id;)
                end++;

        UbiVolume volume = {
                .ubi = ubi,
                .id = id,
                .lebs = ubi->lebs.items + first,
                .leb_size = ubi->block_size - ubi->data_offset - peek_be32(record + UBI_RECORD_DATA_PAD),
                .n_reserved = peek_be32(record + UBI_RECORD_RESERVED),
                .is_static = record[UBI_RECORD_TYPE] == UBI_TYPE_STATIC,
        };

        /* Blocks may outlive a volume that was removed. */
        volume.n_lebs = volume.n_reserved > 0 ? end - first : 0;
        return volume;
}

static void check_volume(Ubi *ubi, uint32_t id) {
        const UbiVolume volume = ubi_volume(ubi, id);

        if (ubi->table[id][UBI_RECORD_UPDATING])
                note_damage(ubi, "an update of UBI volume %" PRIu32 " was interrupted", id);

        for (size_t i = 0; i < volume.n_lebs; i++) {
                const UbiBlock *block = volume.lebs[i];

                if (block->leb >= volume.n_reserved)
                        note_damage(ubi, "UBI volume %" PRIu32 " has more blocks than it has reserved", id);
                if (block->is_static != volume.is_static)
                        note_damage(ubi, "UBI volume %" PRIu32 " has a block of another type", id);
                if (volume.is_static && (block->leb != i || block->used_lebs != volume.n_lebs))
                        note_damage(ubi, "the static UBI volume %" PRIu32 " lacks a block", id);
        }
}

int ubi_attach(const ContainerProbe *probe, uint64_t earliest, Ubi **ret, uint64_t *ret_end, Error *error) {
        _cleanup_(ubi_unrefp) Ubi *ubi = calloc(1, sizeof(*ubi));

        *ret_end = probe->region.start + UBI_HEADER_SIZE;
        if (!ubi)
                return error_oom(error);
        ubi->n_references = 1;
        ubi->file = probe->file;
        ubi->span = probe->region;

        int r = find_geometry(ubi, error);
        if (r >= 0)
                r = find_start(ubi, earliest, error);
        if (r >= 0)
                r = read_blocks(ubi, error);
        if (r < 0)
                return r;

        *ret_end = MAX(*ret_end, ubi->span.end);
        r = choose_current_blocks(ubi, error);
        if (r >= 0)
                r = read_table(ubi, error);
        if (r < 0)
                return r;

        for (uint32_t id = 0; id < ubi->n_records; id++)
                check_volume(ubi, id);
        *ret = TAKE_PTR(ubi);
        return 0;
}
