/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the tables. Each is a run of metadata blocks: up to 8 KiB of records, compressed, after a header
 * with the stored length. A record may continue in the next block. It is addressed by a reference, which is
 * its block's position in the table and its offset in the expanded block. */

#include <string.h>

#include "image/internal.h"

const char *image_table_name(TableKind kind) {
        static const char *const names[N_TABLES] = {
                [TABLE_INODES] = "inode table",
                [TABLE_DIRECTORIES] = "directory table",
                [TABLE_FRAGMENTS] = "fragment table",
                [TABLE_EXPORTS] = "export table",
                [TABLE_IDS] = "id table",
                [TABLE_XATTR_PAIRS] = "xattr table",
                [TABLE_XATTR_SETS] = "xattr id table",
        };

        return names[kind];
}

size_t metadata_header_size(const Image *image) {
        return image->info.dialect.major < 4 && (image->info.super.flags & SUPER_CHECK_DATA) ? 3 : 2;
}

static int damaged_block(uint64_t position, const char *fault, Error *error) {
        return error_damaged(error, "the metadata block at byte %" PRIu64 " is damaged: %s", position,
                             fault);
}

static int fill_block(const void *context, CachedBuffer *cached, Error *error) {
        Image *image = (Image *) context;
        uint8_t stored[3 + METADATA_SIZE];
        uint64_t position = cached->entry.key.id, end = image->info.super.bytes_used;
        size_t header_size = metadata_header_size(image);
        int r;

        if (position >= end || end - position <= header_size)
                return damaged_block(position, "it lies outside the image", error);

        /* Reading as much as a block can take gets the header and the body in one system call. */
        size_t available = MIN(end - position, header_size + METADATA_SIZE);
        r = image_read_stored(image, position, stored, available, error);
        if (r < 0)
                return r;

        unsigned header = image_metadata_header(image, stored);
        size_t size = header & ~METADATA_UNCOMPRESSED;
        if (size == 0 || size > METADATA_SIZE)
                return damaged_block(position, "its length is not between 1 and 8192", error);
        if (header_size + size > available)
                return damaged_block(position, "it runs past the end of the image", error);

        if (header & METADATA_UNCOMPRESSED) {
                memcpy(cached->bytes, stored + header_size, size);
                r = size;
        } else
                r = image_decompress(image, stored + header_size, size, cached->bytes, METADATA_SIZE);
        if (r == -ENOMEM)
                return error_oom(error);
        if (r <= 0)
                return damaged_block(position, "it does not decompress", error);

        cached->size = r;
        cached->stored_size = header_size + size;
        return 0;
}

int metadata_load(Image *image, uint64_t position, CachedBuffer **ret, Error *error) {
        return buffer_cache_get(&image->metadata, (LruKey){ position }, fill_block, image, ret, error);
}

MetadataCursor metadata_cursor(const Image *image, TableKind kind, uint64_t reference) {
        return (MetadataCursor){ image->tables[kind].start + (reference >> 16), reference & 0xffff };
}

int metadata_read(
        Image *image, TableKind kind, MetadataCursor *cursor, void *buffer, uint64_t size, Error *error) {
        const ImageTable *table = &image->tables[kind];
        int r;

        for (uint64_t done = 0; done < size;) {
                _cleanup_(cached_buffer_releasep) CachedBuffer *block = NULL;

                if (cursor->block < table->start || cursor->block >= table->end)
                        return error_damaged(error, "a record lies outside the %s", image_table_name(kind));

                r = metadata_load(image, cursor->block, &block, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", image_table_name(kind));
                if (block->stored_size > table->end - cursor->block)
                        return error_damaged(error, "a block runs past the end of the %s",
                                             image_table_name(kind));
                if (cursor->offset >= block->size)
                        return error_damaged(error, "a record of the %s starts past the end of its block",
                                             image_table_name(kind));

                size_t n = MIN(size - done, block->size - cursor->offset);
                if (buffer)
                        memcpy((uint8_t *) buffer + done, block->bytes + cursor->offset, n);
                done += n;

                cursor->offset += n;
                if (cursor->offset == block->size)
                        *cursor = (MetadataCursor){ .block = cursor->block + block->stored_size };
        }
        return 0;
}

int metadata_read_record(Image *image, TableKind kind, uint32_t index, void *buffer, Error *error) {
        const ImageTable *table = &image->tables[kind];
        uint64_t byte = (uint64_t) index * table->record_size;

        if (index >= table->n_records)
                return error_damaged(error, "the %s has no entry %" PRIu32, image_table_name(kind), index);

        MetadataCursor cursor = { table->blocks.items[byte / METADATA_SIZE], byte % METADATA_SIZE };
        return metadata_read(image, kind, &cursor, buffer, table->record_size, error);
}
