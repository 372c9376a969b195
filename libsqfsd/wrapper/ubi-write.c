/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Writes a UBI (ubi.h) again with new content in one volume. All other blocks are copied, but for the
 * volume's record in the two tables.
 *
 * In a file for flashing, the new blocks go where the first of the old ones was and the rest move, which
 * gives what ubinize would. In a dump of a flash chip nothing may move, since bad blocks and erase counters
 * belong to their places. There the new blocks take those of the old ones, then free ones. */

#include "wrapper/ubi.h"

/* Linux keeps two blocks for the tables, one for wear levelling and one for atomic changes. On NAND flash,
 * it also keeps some to replace those that go bad. */
#define OVERHEAD_BLOCKS 4
#define BAD_BLOCKS_PER_1024 20
#define NAND_PAGE_MIN 512

/* The kernel reads an image in whole blocks of this size, so the last one must lie within the volume. */
#define DEVICE_BLOCK 1024

typedef struct UbiCensus {
        uint64_t n_good, n_own, n_spare; /* within the span */
        uint64_t n_reserved;             /* by all volumes */
        uint64_t sequence;               /* the highest */
        bool has_eof;
        bool is_dump, keeps_places;
} UbiCensus;

/* A fastmap records where every block is, so it is dropped. Linux then scans the blocks. */
static bool is_replaced(const UbiVolume *volume, const UbiBlock *block) {
        return block->state == UBI_BLOCK_MAPPED &&
               (block->volume == volume->id || block->volume == UBI_FASTMAP_ANCHOR ||
                block->volume == UBI_FASTMAP_DATA);
}

static bool is_spare(const Ubi *ubi, const UbiBlock *block) {
        return (block->state == UBI_BLOCK_FREE || block->state == UBI_BLOCK_ERASED) &&
               block->offset + ubi->block_size <= ubi->span.end;
}

static UbiCensus take_census(const UbiVolume *volume) {
        const Ubi *ubi = volume->ubi;
        UbiCensus census = {};

        for (size_t i = 0; i < ubi->blocks.n; i++) {
                const UbiBlock *block = &ubi->blocks.items[i];

                census.n_good += block->state != UBI_BLOCK_OTHER;
                census.n_own += is_replaced(volume, block);
                census.n_spare += is_spare(ubi, block);
                census.has_eof |= block->state == UBI_BLOCK_EOF;
                census.sequence = MAX(census.sequence, block->sequence);
        }
        for (uint32_t i = 0; i < ubi->n_records; i++)
                census.n_reserved += peek_be32(ubi->table[i] + UBI_RECORD_RESERVED);

        /* A whole flash has room for all that is reserved, and so has blocks to spare. */
        census.keeps_places = census.n_spare > 0 && !census.has_eof;
        census.is_dump = (census.keeps_places || ubi->n_erased_after > 0) &&
                         census.n_good + ubi->n_erased_after >= census.n_reserved + OVERHEAD_BLOCKS;
        census.keeps_places &= census.is_dump;
        return census;
}

static uint64_t size_of_lebs(const UbiVolume *volume, uint64_t n_lebs) {
        uint64_t size = n_lebs * volume->leb_size;

        return volume->is_static ? size : size - size % DEVICE_BLOCK;
}

uint64_t ubi_dump_capacity(const UbiVolume *volume) {
        const Ubi *ubi = volume->ubi;
        const UbiCensus census = take_census(volume);

        if (!census.is_dump)
                return UINT64_MAX;

        uint64_t n_blocks = census.n_good + ubi->n_erased_after;
        uint64_t n_taken = census.n_reserved + OVERHEAD_BLOCKS;
        if (ubi->data_offset >= NAND_PAGE_MIN)
                n_taken += DIV_ROUND_UP(n_blocks * BAD_BLOCKS_PER_1024, 1024);

        uint64_t n_lebs =
                MIN(volume->n_reserved + (n_blocks - MIN(n_blocks, n_taken)),
                    census.n_own + (census.keeps_places ? census.n_spare : 0) + ubi->n_erased_after);
        return size_of_lebs(volume, n_lebs);
}

uint64_t ubi_capacity(const Container *container, uint64_t room) {
        const UbiVolume *volume = container->state;
        const UbiCensus census = take_census(volume);
        uint64_t n_available =
                room / volume->ubi->block_size + census.n_own + (census.keeps_places ? census.n_spare : 0);

        return size_of_lebs(volume, n_available - MIN(n_available, volume->ubi->blocks.n));
}

typedef struct UbiWriter {
        const UbiVolume *volume;
        const ContainerWrite *write;
        UbiCensus census;
        uint32_t n_lebs, n_lebs_written, n_reserved;
        uint64_t size; /* written so far */
        uint8_t *block;
} UbiWriter;

static void seal(uint8_t *bytes, size_t size) {
        poke_be32(bytes + size - 4, ubi_crc(bytes, size - 4));
}

static int emit(UbiWriter *writer, size_t size, Error *error) {
        const ContainerWrite *write = writer->write;

        writer->size += size;
        return file_write(&write->output, write->offset + writer->size - size, writer->block, size, error);
}

/* Starts a free block, with the erase counter of `place` if that has one. */
static int start_block(UbiWriter *writer, const UbiBlock *place, Error *error) {
        const Ubi *ubi = writer->volume->ubi;

        if (!place || place->state == UBI_BLOCK_ERASED)
                place = writer->volume->lebs[0];
        memset(writer->block, 0xff, ubi->block_size);
        return ubi_read(ubi, place->offset, writer->block, UBI_HEADER_SIZE, error);
}

static int write_next_leb(UbiWriter *writer, const UbiBlock *place, Error *error) {
        const UbiVolume *volume = writer->volume;
        const Ubi *ubi = volume->ubi;
        uint8_t *header = writer->block + ubi->vid_offset, *data = writer->block + ubi->data_offset;
        uint32_t leb = writer->n_lebs_written++;
        uint64_t start = (uint64_t) leb * volume->leb_size;
        size_t size = MIN(writer->write->size - start, volume->leb_size);

        /* ubinize numbers every block 0. */
        uint64_t sequence = writer->census.sequence > 0 ? writer->census.sequence + 1 + leb : 0;

        int r = start_block(writer, place, error);
        if (r >= 0)
                r = ubi_read(ubi, volume->lebs[0]->offset + ubi->vid_offset, header, UBI_HEADER_SIZE, error);
        if (r >= 0)
                r = file_read(&writer->write->content, start, data, size, error);
        if (r < 0)
                return r;

        header[UBI_VID_COPY] = 0;
        poke_be32(header + UBI_VID_LEB, leb);
        poke_be32(header + UBI_VID_DATA_SIZE, volume->is_static ? size : 0);
        poke_be32(header + UBI_VID_USED_LEBS, volume->is_static ? writer->n_lebs : 0);
        poke_be32(header + UBI_VID_DATA_CRC, volume->is_static ? ubi_crc(data, size) : 0);
        poke_be32(header + UBI_VID_SEQUENCE, sequence >> 32);
        poke_be32(header + UBI_VID_SEQUENCE + 4, sequence);
        seal(header, UBI_HEADER_SIZE);
        return emit(writer, ubi->block_size, error);
}

static int write_remaining_lebs(UbiWriter *writer, Error *error) {
        int r = 0;

        while (r >= 0 && writer->n_lebs_written < writer->n_lebs)
                r = write_next_leb(writer, NULL, error);
        return r;
}

static void update_table(UbiWriter *writer, const UbiBlock *block) {
        const Ubi *ubi = writer->volume->ubi;
        uint8_t *header = writer->block + ubi->vid_offset, *table = writer->block + ubi->data_offset;
        uint8_t *record = table + (size_t) writer->volume->id * UBI_RECORD_SIZE;

        memcpy(table, ubi->table, (size_t) ubi->n_records * UBI_RECORD_SIZE);
        poke_be32(record + UBI_RECORD_RESERVED, writer->n_reserved);
        seal(record, UBI_RECORD_SIZE);

        if ((block->is_copy || block->is_static) && !block->crc_is_wrong) {
                poke_be32(header + UBI_VID_DATA_CRC, ubi_crc(table, block->data_size));
                seal(header, UBI_HEADER_SIZE);
        }
}

static int copy_block(UbiWriter *writer, const UbiBlock *block, Error *error) {
        const Ubi *ubi = writer->volume->ubi;

        int r = ubi_read(ubi, block->offset, writer->block, ubi->block_size, error);
        if (r < 0)
                return r;

        if (block->is_current && block->volume == UBI_LAYOUT_VOLUME)
                update_table(writer, block);
        return emit(writer, MIN(ubi->span.end - block->offset, ubi->block_size), error);
}

static int write_blocks(UbiWriter *writer, Error *error) {
        const Ubi *ubi = writer->volume->ubi;
        uint64_t n_spare_wanted = writer->n_lebs - MIN(writer->n_lebs, writer->census.n_own);
        int r = 0;

        for (size_t i = 0; r >= 0 && i < ubi->blocks.n; i++) {
                const UbiBlock *block = &ubi->blocks.items[i];

                if (writer->census.keeps_places && n_spare_wanted > 0 && is_spare(ubi, block)) {
                        n_spare_wanted--;
                        r = write_next_leb(writer, block, error);
                } else if (!is_replaced(writer->volume, block))
                        r = copy_block(writer, block, error);
                else if (!writer->census.keeps_places)
                        r = write_remaining_lebs(writer, error);
                else if (writer->n_lebs_written < writer->n_lebs)
                        r = write_next_leb(writer, block, error);
                else
                        r = start_block(writer, block, error) ?: emit(writer, ubi->block_size, error);
        }
        return r < 0 ? r : write_remaining_lebs(writer, error);
}

/* A volume that was just as large as its content stays so. Any other size was chosen, and only grows. */
static uint32_t blocks_to_reserve(const UbiVolume *volume, const UbiCensus *census, uint64_t size) {
        uint32_t n = DIV_ROUND_UP(volume->is_static ? size : ROUND_UP(size, DEVICE_BLOCK), volume->leb_size);

        return volume->n_reserved == volume->n_lebs && !census->is_dump ? n : MAX(n, volume->n_reserved);
}

int ubi_write(const Container *container, const ContainerWrite *write, uint64_t *ret_size, Error *error) {
        const UbiVolume *volume = container->state;
        _cleanup_free_ uint8_t *block = malloc(volume->ubi->block_size);
        UbiWriter writer = {
                .volume = volume, .write = write, .census = take_census(volume), .block = block
        };

        if (!block)
                return error_oom(error);
        if (write->size / volume->leb_size >= INT32_MAX)
                return error_set(error, -EFBIG, "the new image needs more blocks than UBI can number");

        writer.n_lebs = DIV_ROUND_UP(write->size, volume->leb_size);
        writer.n_reserved = blocks_to_reserve(volume, &writer.census, write->size);

        int r = write_blocks(&writer, error);
        *ret_size = writer.size;
        return r;
}
