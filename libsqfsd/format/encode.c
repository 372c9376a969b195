/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <endian.h>
#include <string.h>

#include "format/encode.h"

#define RECORD(dialect) ((Record){ .big_endian = (dialect)->big_endian })

/* The third byte of a metadata block's header, in an old image with SUPER_CHECK_DATA. */
#define CHECK_DATA_MARKER 0xff

/* The widths of version 3's bit fields. */
#define OLD_OFFSET_BITS 13
#define OLD_LISTING_SIZE_BITS 19
#define OLD_EXTENDED_LISTING_SIZE_BITS 27

static inline void put(Record *record, uint64_t value, size_t size) {
        assert(record->size + size <= sizeof(record->bytes));

        value = record->big_endian ? htobe64(value << (64 - 8 * size)) : htole64(value);
        memcpy(record->bytes + record->size, &value, size);
        record->size += size;
}

static void put8(Record *record, uint8_t value) {
        put(record, value, sizeof(value));
}

static void put16(Record *record, uint16_t value) {
        put(record, value, sizeof(value));
}

static void put32(Record *record, uint32_t value) {
        put(record, value, sizeof(value));
}

static void put64(Record *record, uint64_t value) {
        put(record, value, sizeof(value));
}

/* Two neighbouring C bit fields that fill whole bytes together. A big-endian compiler puts the first in the
 * high bits, and a little-endian one in the low bits. */
static void put_bit_fields(
        Record *record, uint32_t first, unsigned first_width, uint32_t second, unsigned second_width) {
        uint64_t value = record->big_endian ? (uint64_t) first << second_width | second
                                            : (uint64_t) second << first_width | first;

        put(record, value, (first_width + second_width) / 8);
}

static void put_header_4(Record *head, Record *tables, const Superblock *super) {
        put32(head, super->mtime);
        put32(head, super->block_size);
        put32(head, super->n_fragments);
        put16(head, super->codec_id);
        put16(head, __builtin_ctz(super->block_size));
        put16(head, super->flags);
        put16(head, super->n_ids);
        put16(head, 4);
        put16(head, 0);
        put64(head, super->root_inode);
        put64(head, super->bytes_used);

        put64(tables, super->id_table);
        put64(tables, super->xattr_table);
        put64(tables, super->inode_table);
        put64(tables, super->directory_table);
        put64(tables, super->fragment_table);
        put64(tables, super->export_table);
}

static void put_old_positions(Record *record, size_t size, const ImageHeader *header) {
        put(record, header->super.bytes_used, size);
        put(record, header->super.id_table, size);
        put(record, header->gid_table, size);
        put(record, header->super.inode_table, size);
        put(record, header->super.directory_table, size);
}

/* Version 3 keeps the superblock of version 2, and repeats its positions in 64 bits. */
static void put_header_3(Record *head, Record *tables, const ImageHeader *header) {
        const Superblock *super = &header->super;

        put_old_positions(head, sizeof(uint32_t), header);
        put16(head, 3);
        put16(head, header->dialect.minor);
        put16(head, 0); /* the block size of version 1 */
        put16(head, __builtin_ctz(super->block_size));
        put8(head, super->flags);
        put8(head, header->n_uids);
        put8(head, super->n_ids - header->n_uids);
        put32(head, super->mtime);
        put64(head, super->root_inode);
        put32(head, super->block_size);
        put32(head, super->n_fragments);
        put32(head, super->fragment_table);

        put_old_positions(tables, sizeof(uint64_t), header);
        put64(tables, super->fragment_table);
        put64(tables, super->export_table);
}

size_t header_encode(const ImageHeader *header, uint8_t ret[HEADER_SIZE_MAX]) {
        const Dialect *dialect = &header->dialect;
        Record count = RECORD(dialect), head = count, tables = count;

        put32(&count, header->super.n_inodes);
        if (dialect->major == 4)
                put_header_4(&head, &tables, &header->super);
        else
                put_header_3(&head, &tables, header);

        uint8_t *end = mempcpy(ret, dialect->magic, 4);
        end = mempcpy(end, count.bytes, count.size);
        end = mempcpy(end, head.bytes, head.size);
        end = mempcpy(end, tables.bytes, tables.size);

        assert(end - ret == record_sizes(dialect)->superblock);
        return end - ret;
}

uint32_t listing_size_max(const Dialect *dialect) {
        return (dialect->major == 4 ? UINT32_MAX : (1U << OLD_EXTENDED_LISTING_SIZE_BITS) - 1) -
               DOT_ENTRIES_SIZE;
}

static bool inode_is_extended(const InodeFields *inode) {
        if (inode->xattrs != NO_XATTRS)
                return true;
        if (inode->type == INODE_DIRECTORY)
                return inode->directory.n_index > 0 ||
                       inode->directory.listing_size > UINT16_MAX - DOT_ENTRIES_SIZE;
        if (inode->type == INODE_FILE)
                return inode->n_links > 1 || inode->file.sparse > 0 || inode->file.size > UINT32_MAX ||
                       inode->file.start > UINT32_MAX;
        return false;
}

static void put_directory(Record *record, const InodeFields *inode, bool extended) {
        uint32_t size = inode->directory.listing_size + DOT_ENTRIES_SIZE;
        uint32_t block = inode->directory.listing >> 16;
        uint16_t offset = inode->directory.listing;

        if (!extended) {
                put32(record, block);
                put32(record, inode->n_links);
                put16(record, size);
                put16(record, offset);
                put32(record, inode->directory.parent);
                return;
        }

        put32(record, inode->n_links);
        put32(record, size);
        put32(record, block);
        put32(record, inode->directory.parent);
        put16(record, inode->directory.n_index);
        put16(record, offset);
        put32(record, inode->xattrs);
}

static void put_file(Record *record, const InodeFields *inode, bool extended) {
        if (!extended) {
                put32(record, inode->file.start);
                put32(record, inode->file.fragment);
                put32(record, inode->file.fragment_offset);
                put32(record, inode->file.size);
                return;
        }

        put64(record, inode->file.start);
        put64(record, inode->file.size);
        put64(record, inode->file.sparse);
        put32(record, inode->n_links);
        put32(record, inode->file.fragment);
        put32(record, inode->file.fragment_offset);
        put32(record, inode->xattrs);
}

static void put_special(Record *record, const InodeFields *inode, bool extended) {
        put32(record, inode->n_links);
        if (inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE)
                put32(record, (inode->device.minor & 0xff) | inode->device.major << 8 |
                                      (inode->device.minor >> 8) << 20);
        if (extended)
                put32(record, inode->xattrs);
}

static bool old_inode_is_extended(const InodeFields *inode) {
        if (inode->type == INODE_DIRECTORY)
                return inode->directory.n_index > 0 ||
                       (inode->directory.listing_size + DOT_ENTRIES_SIZE) >> OLD_LISTING_SIZE_BITS > 0;
        return inode->type == INODE_FILE && (inode->n_links > 1 || inode->file.size > UINT32_MAX);
}

static void put_old_directory(Record *record, const InodeFields *inode, bool extended) {
        put_bit_fields(record, inode->directory.listing_size + DOT_ENTRIES_SIZE,
                       extended ? OLD_EXTENDED_LISTING_SIZE_BITS : OLD_LISTING_SIZE_BITS,
                       (uint16_t) inode->directory.listing, OLD_OFFSET_BITS);
        put32(record, inode->directory.listing >> 16);
        if (extended)
                put16(record, inode->directory.n_index);
        put32(record, inode->directory.parent);
}

static void put_old_file(Record *record, const InodeFields *inode, bool extended) {
        put64(record, inode->file.start);
        put32(record, inode->file.fragment);
        put32(record, inode->file.fragment_offset);
        if (extended)
                put64(record, inode->file.size);
        else
                put32(record, inode->file.size);
}

static Record old_inode_encode(const Dialect *dialect, const InodeFields *inode) {
        bool extended = old_inode_is_extended(inode);
        Record record = RECORD(dialect);

        put_bit_fields(&record, inode->type + (extended ? INODE_EXTENDED : 0), 4, inode->permissions, 12);
        put8(&record, inode->uid_index);
        put8(&record, inode->gid_index);
        put32(&record, inode->mtime);
        put32(&record, inode->number);
        if (inode->type != INODE_FILE || extended)
                put32(&record, inode->n_links);

        if (inode->type == INODE_DIRECTORY)
                put_old_directory(&record, inode, extended);
        else if (inode->type == INODE_FILE)
                put_old_file(&record, inode, extended);
        else if (inode->type == INODE_SYMLINK)
                put16(&record, inode->target_size);
        else if (inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE)
                put16(&record, inode->device.major << 8 | inode->device.minor);
        return record;
}

Record inode_encode(const Dialect *dialect, const InodeFields *inode) {
        if (dialect->major < 4)
                return old_inode_encode(dialect, inode);

        bool extended = inode_is_extended(inode);
        Record record = RECORD(dialect);

        put16(&record, inode->type + (extended ? INODE_EXTENDED : 0));
        put16(&record, inode->permissions);
        put16(&record, inode->uid_index);
        put16(&record, inode->gid_index);
        put32(&record, inode->mtime);
        put32(&record, inode->number);

        switch (inode->type) {
        case INODE_DIRECTORY:
                put_directory(&record, inode, extended);
                break;
        case INODE_FILE:
                put_file(&record, inode, extended);
                break;
        case INODE_SYMLINK:
                put32(&record, inode->n_links);
                put32(&record, inode->target_size);
                break;
        default:
                put_special(&record, inode, extended);
        }
        return record;
}

/* Counts and name sizes are stored less one, which before 4.0 makes them fit a byte. */
static void put_count(Record *record, const Dialect *dialect, uint32_t count) {
        if (dialect->major == 4)
                put32(record, count - 1);
        else
                put8(record, count - 1);
}

Record directory_header_encode(const Dialect *dialect,
                               uint32_t n_entries,
                               uint32_t inode_block,
                               uint32_t base_number) {
        Record record = RECORD(dialect);

        put_count(&record, dialect, n_entries);
        put32(&record, inode_block);
        put32(&record, base_number);
        return record;
}

Record directory_entry_encode(const Dialect *dialect,
                              uint16_t inode_offset,
                              int16_t number_delta,
                              InodeType type,
                              size_t name_size) {
        Record record = RECORD(dialect);

        if (dialect->major < 4) {
                put_bit_fields(&record, inode_offset, OLD_OFFSET_BITS, type, 3);
                put_count(&record, dialect, name_size);
                put16(&record, number_delta);
                return record;
        }

        put16(&record, inode_offset);
        put16(&record, number_delta);
        put16(&record, type);
        put16(&record, name_size - 1);
        return record;
}

Record
directory_index_encode(const Dialect *dialect, uint32_t listing_offset, uint32_t block, size_t name_size) {
        Record record = RECORD(dialect);

        put32(&record, listing_offset);
        put32(&record, block);
        put_count(&record, dialect, name_size);
        return record;
}

Record fragment_entry_encode(const Dialect *dialect, const FragmentEntry *fragment) {
        Record record = RECORD(dialect);

        put64(&record, fragment->start);
        put32(&record, fragment->word);
        put32(&record, 0);
        return record;
}

Record
xattr_key_encode(const Dialect *dialect, const char *name, bool out_of_line, const char **ret_stored_name) {
        static const char *const prefixes[] = { "user.", "trusted.", "security." };
        Record record = RECORD(dialect);
        size_t type = 0;

        while (type + 1 < ELEMENTSOF(prefixes) && strncmp(name, prefixes[type], strlen(prefixes[type])) != 0)
                type++;
        assert(strncmp(name, prefixes[type], strlen(prefixes[type])) == 0);

        *ret_stored_name = name + strlen(prefixes[type]);
        put16(&record, type | (out_of_line ? XATTR_OUT_OF_LINE : 0));
        put16(&record, strlen(*ret_stored_name));
        return record;
}

Record xattr_id_encode(const Dialect *dialect, uint64_t reference, uint32_t n_pairs, uint32_t size) {
        Record record = RECORD(dialect);

        put64(&record, reference);
        put32(&record, n_pairs);
        put32(&record, size);
        return record;
}

Record xattr_table_encode(const Dialect *dialect, uint64_t pairs_start, uint32_t n_ids) {
        Record record = RECORD(dialect);

        put64(&record, pairs_start);
        put32(&record, n_ids);
        put32(&record, 0);
        return record;
}

Record metadata_header_encode(const Dialect *dialect, uint16_t flags, size_t stored_size, bool raw) {
        Record record = { .big_endian = dialect_has_big_endian_lengths(dialect) };

        put16(&record, stored_size | (raw ? METADATA_UNCOMPRESSED : 0));
        if (dialect->major < 4 && (flags & SUPER_CHECK_DATA))
                put8(&record, CHECK_DATA_MARKER);
        return record;
}

Record u32_encode(const Dialect *dialect, uint32_t value) {
        Record record = RECORD(dialect);

        put32(&record, value);
        return record;
}

Record u64_encode(const Dialect *dialect, uint64_t value) {
        Record record = RECORD(dialect);

        put64(&record, value);
        return record;
}
