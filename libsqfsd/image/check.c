/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "image/check.h"
#include "image/internal.h"

int image_check_index(Image *image, const ImageInode *directory, Error *error) {
        IndexCursor index = INDEX_CURSOR(directory);
        DirectoryCursor listing;
        int r;

        r = image_directory_begin(image, directory, &listing, error);
        if (r < 0)
                return r;

        while ((r = directory_index_next(image, &index, error)) > 0) {
                MetadataCursor target = directory_index_target(image, directory, &index.entry);
                bool at_header;

                do {
                        at_header = listing.header_left == 0;
                        r = image_directory_next(image, &listing, error);
                } while (r > 0 && listing.header_position < index.entry.position);
                if (r < 0)
                        return r;

                if (r == 0 || !at_header || listing.header_position != index.entry.position ||
                    listing.header.block != target.block || listing.header.offset != target.offset ||
                    listing.entry.name_size != index.entry.name_size ||
                    strcmp(listing.entry.name, index.name) != 0)
                        return error_damaged(error,
                                             "the directory's index is wrong at \"%s\", which hides entries",
                                             index.name);
        }
        return r;
}

int image_check_export(Image *image, const ImageInode *inode, Error *error) {
        uint8_t bytes[sizeof(uint64_t)];
        int r;

        if (image->info.super.export_table == NO_TABLE)
                return 0;

        r = metadata_read_record(image, TABLE_EXPORTS, inode->number - 1, bytes, error);
        if (r < 0)
                return r;
        if (image_number(image, bytes, sizeof(bytes)) != inode->reference)
                return error_damaged(error, "the export table does not lead to inode %" PRIu32,
                                     inode->number);
        return 0;
}

int image_warn_objection(const char *objection, Report *report, Error *error) {
        return report_warn(report, "unmountable-block", "Linux cannot decompress some blocks", objection,
                           error);
}

typedef struct TableCheck {
        Image *image;
        const CodecOptions *options;
        Report *report;
        TableKind kind;
} TableCheck;

static int check_encoding(const TableCheck *check, const CachedBuffer *block, Error *error) {
        size_t header_size = metadata_header_size(check->image), stored = block->stored_size - header_size;
        uint8_t start[3 + CODEC_SAMPLE_SIZE];
        int r;

        size_t size = MIN(stored, CODEC_SAMPLE_SIZE);
        r = image_read_stored(check->image, block->entry.key.id, start, header_size + size, error);
        if (r < 0 || (image_metadata_header(check->image, start) & METADATA_UNCOMPRESSED))
                return r;

        const char *objection = codec_kernel_objection(check->options, check->image->info.super.block_size,
                                                       (struct iovec){ start + header_size, size });
        if (objection)
                return image_warn_objection(objection, check->report, error);
        if (stored > block->size)
                return report_warn(
                        check->report, "grown-metadata",
                        "a metadata block grew when it was compressed, which unsquashfs may refuse",
                        image_table_name(check->kind), error);
        return 0;
}

/* A record's block is computed from its number, so every block but the last must be full. */
static int check_indexed_table(const TableCheck *check, Error *error) {
        const ImageTable *table = &check->image->tables[check->kind];
        const char *name = image_table_name(check->kind);
        uint64_t left = (uint64_t) table->n_records * table->record_size;
        int r = 0;

        for (size_t i = 0; i < table->blocks.n && r >= 0; i++, left -= METADATA_SIZE) {
                _cleanup_(cached_buffer_releasep) CachedBuffer *block = NULL;
                uint64_t position = table->blocks.items[i];
                uint64_t next = i + 1 < table->blocks.n ? table->blocks.items[i + 1] : table->end;

                r = metadata_load(check->image, position, &block, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", name);
                if (block->size < MIN(left, METADATA_SIZE) || block->stored_size > next - position)
                        return error_damaged(error, "block %zu of the %s has the wrong size", i, name);

                r = check_encoding(check, block, error);
                if (r >= 0)
                        r = report_check_canceled(check->report, error);
        }
        return r;
}

/* The tree has been read by now, so a block that fails here is one that nothing refers to. */
static int check_chained_table(const TableCheck *check, Error *error) {
        const ImageTable *table = &check->image->tables[check->kind];
        const char *name = image_table_name(check->kind);
        int r = 0;

        for (uint64_t position = table->start; position < table->end && r >= 0;) {
                _cleanup_(cached_buffer_releasep) CachedBuffer *block = NULL;

                r = metadata_load(check->image, position, &block, NULL);
                if (r == -EBADMSG || (r >= 0 && block->stored_size > table->end - position))
                        return report_warn(check->report, "unused-metadata",
                                           "a table holds unreadable bytes that nothing refers to", name,
                                           error);
                if (r < 0)
                        return error_set_errno(error, r, "cannot read the %s", name);

                position += block->stored_size;
                r = check_encoding(check, block, error);
                if (r >= 0 && position < table->end && block->size != METADATA_SIZE)
                        r = report_warn(check->report, "short-metadata",
                                        "a metadata block is not full, which some readers refuse", name,
                                        error);
                if (r >= 0)
                        r = report_check_canceled(check->report, error);
        }
        return r;
}

int image_check_tables(Image *image, const CodecOptions *options, Report *report, Error *error) {
        int r = 0;

        for (TableKind kind = 0; kind < N_TABLES && r >= 0; kind++) {
                TableCheck check = { image, options, report, kind };

                r = image->tables[kind].n_records > 0 ? check_indexed_table(&check, error)
                                                      : check_chained_table(&check, error);
        }
        return r;
}
