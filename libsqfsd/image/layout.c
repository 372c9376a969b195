/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the tables as Linux does: backwards from the end of the image, each ending where the next begins. */

#include "image/internal.h"

#define XATTR_HEADER_SIZE 16

/* Two neighbours in an index must be in order, and at most one metadata block apart. */
static int check_step(const Image *image, TableKind kind, uint64_t block, uint64_t next, Error *error) {
        if (block < image->info.super.directory_table || block >= next ||
            next - block > metadata_header_size(image) + METADATA_SIZE)
                return error_damaged(error, "the index of the %s is damaged", image_table_name(kind));
        return 0;
}

/* The index is checked as it is read, so a false count allocates no more than the image can justify. */
static int read_index(Image *image, TableKind kind, uint64_t n_blocks, Error *error) {
        size_t width = record_sizes(&image->info.dialect)->table_pointer;
        ImageTable *table = &image->tables[kind];
        uint64_t position = table->end + (kind == TABLE_XATTR_SETS ? XATTR_HEADER_SIZE : 0);
        uint8_t piece[4096];
        int r;

        for (uint64_t i = 0; i < n_blocks; i++) {
                size_t within = i * width % sizeof(piece);

                if (within == 0) {
                        size_t size = MIN(sizeof(piece), (n_blocks - i) * width);
                        r = image_read_stored(image, position + i * width, piece, size, error);
                        if (r < 0)
                                return r;
                }

                uint64_t block = image_number(image, piece + within, width);
                r = i > 0 ? check_step(image, kind, table->blocks.items[i - 1], block, error) : 0;
                if (r < 0)
                        return r;
                if (array_append(&table->blocks, block) < 0)
                        return error_oom(error);
        }

        table->start = table->blocks.items[0];
        return check_step(image, kind, table->blocks.items[n_blocks - 1], table->end, error);
}

/* For a table of equal records, which its index follows. `position` is that of the index, as the superblock
 * gives it. `*next` is the start of the following table, and becomes the start of this one. */
static int locate(Image *image,
                  TableKind kind,
                  uint64_t position,
                  uint32_t n_records,
                  uint32_t record_size,
                  uint64_t *next,
                  Error *error) {
        ImageTable *table = &image->tables[kind];
        uint64_t n_blocks = DIV_ROUND_UP((uint64_t) n_records * record_size, METADATA_SIZE);
        uint64_t end = position + (kind == TABLE_XATTR_SETS ? XATTR_HEADER_SIZE : 0) +
                       n_blocks * record_sizes(&image->info.dialect)->table_pointer;
        bool gap_allowed = kind == TABLE_FRAGMENTS || image->info.dialect.major < 4;
        int r;

        if (n_blocks == 0)
                return error_damaged(error, "the %s is present but empty", image_table_name(kind));
        if (end > *next || (end < *next && !gap_allowed))
                return error_damaged(error, "the size of the %s does not match its count of %" PRIu32,
                                     image_table_name(kind), n_records);

        *table = (ImageTable){ .end = position, .n_records = n_records, .record_size = record_size };
        r = read_index(image, kind, n_blocks, error);
        if (r < 0)
                return r;

        *next = table->start;
        return 0;
}

static int locate_xattrs(Image *image, uint64_t *next, Error *error) {
        uint64_t position = image->info.super.xattr_table;
        uint8_t header[XATTR_HEADER_SIZE];
        int r;

        if (*next - position < sizeof(header))
                return error_damaged(error, "the xattr table runs past the end of the image");
        r = image_read_stored(image, position, header, sizeof(header), error);
        if (r < 0)
                return r;

        image->info.n_xattr_sets = image_number(image, header + 8, 4);
        r = locate(image, TABLE_XATTR_SETS, position, image->info.n_xattr_sets, XATTR_SET_SIZE, next, error);
        if (r < 0)
                return r;

        uint64_t start = image_number(image, header, 8);
        if (start >= *next)
                return error_damaged(error, "the xattr table starts after its own index");

        image->tables[TABLE_XATTR_PAIRS] = (ImageTable){ .start = start, .end = *next };
        *next = start;
        return 0;
}

int image_locate_tables(Image *image, Error *error) {
        const Superblock *super = &image->info.super;
        size_t fragment_size = record_sizes(&image->info.dialect)->fragment;
        ImageLayout *layout = &image->info.layout;
        uint64_t next = super->bytes_used;
        int r = 0;

        layout->end = next;
        if (super->xattr_table != NO_TABLE)
                r = locate_xattrs(image, &next, error);
        if (r < 0)
                return r;
        layout->xattrs = next;

        if (image->info.dialect.major == 4)
                r = locate(image, TABLE_IDS, super->id_table, super->n_ids, sizeof(uint32_t), &next, error);
        else
                next = super->id_table;
        if (r < 0)
                return r;
        layout->ids = next;

        if (super->export_table != NO_TABLE)
                r = locate(image, TABLE_EXPORTS, super->export_table, super->n_inodes, sizeof(uint64_t),
                           &next, error);
        if (r < 0)
                return r;
        layout->exports = next;

        if (super->n_fragments > 0)
                r = locate(image, TABLE_FRAGMENTS, super->fragment_table, super->n_fragments, fragment_size,
                           &next, error);
        if (r < 0)
                return r;
        layout->fragments = next;

        layout->directories = super->directory_table;
        layout->inodes = super->inode_table;
        layout->data = image->header.size;
        image->tables[TABLE_DIRECTORIES] = (ImageTable){ .start = layout->directories, .end = next };
        image->tables[TABLE_INODES] = (ImageTable){ .start = layout->inodes, .end = layout->directories };
        return 0;
}
