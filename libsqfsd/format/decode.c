/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <endian.h>
#include <string.h>

#include "format/decode.h"

/* Before 4.0 the records were packed C bit fields, which a big-endian compiler fills from the top bit of
 * each byte and a little-endian one from the bottom. Whole bytes are a special case of that. */
typedef struct FieldReader {
        const uint8_t *bytes;
        size_t bit;
        bool big_endian;
} FieldReader;

#define FIELD_READER(dialect, start) \
        (&(FieldReader){ .bytes = (start), .big_endian = (dialect)->big_endian })

static inline uint64_t load(bool big_endian, const uint8_t *bytes, size_t size) {
        uint64_t value = 0;

        memcpy(&value, bytes, size);
        return big_endian ? be64toh(value) >> (64 - 8 * size) : le64toh(value);
}

/* A field of whole bytes that starts on a byte. */
static inline uint64_t take(FieldReader *f, unsigned width) {
        f->bit += width;
        return load(f->big_endian, f->bytes + (f->bit - width) / 8, width / 8);
}

static uint32_t take_bits(FieldReader *f, unsigned width) {
        size_t before = f->bit % 8, size = (before + width + 7) / 8;
        uint64_t value = load(f->big_endian, f->bytes + f->bit / 8, size);

        f->bit += width;
        value >>= f->big_endian ? 8 * size - before - width : before;
        return value & ((UINT64_C(1) << width) - 1);
}

uint64_t decode_number(bool big_endian, const uint8_t *bytes, size_t size) {
        assert(size > 0 && size <= 8);

        return size == 4 ? load(big_endian, bytes, 4) : load(big_endian, bytes, size);
}

const RecordSizes *record_sizes(const Dialect *dialect) {
        static const RecordSizes sizes[] = {
                [2] = { 63, 4, 3, 8, 8, 4 },
                [3] = { HEADER_SIZE_MAX, 9, 5, 9, 16, 8 },
                [4] = { SUPERBLOCK_SIZE, 12, 8, 12, 16, 8 },
        };

        return &sizes[dialect->major];
}

static void decode_header_4(FieldReader *f, ImageHeader *header) {
        Superblock *super = &header->super;

        super->mtime = take(f, 32);
        super->block_size = take(f, 32);
        super->n_fragments = take(f, 32);
        super->codec_id = take(f, 16);
        header->block_log = take(f, 16);
        super->flags = take(f, 16);
        super->n_ids = take(f, 16);
        f->bit += 32; /* the version */
        super->root_inode = take(f, 64);
        super->bytes_used = take(f, 64);
        super->id_table = take(f, 64);
        super->xattr_table = take(f, 64);
        super->inode_table = take(f, 64);
        super->directory_table = take(f, 64);
        super->fragment_table = take(f, 64);
        super->export_table = take(f, 64);
}

static void decode_old_positions(FieldReader *f, unsigned width, ImageHeader *header) {
        header->super.bytes_used = take(f, width);
        header->super.id_table = take(f, width);
        header->gid_table = take(f, width);
        header->super.inode_table = take(f, width);
        header->super.directory_table = take(f, width);
}

/* Version 3 keeps the superblock of version 2, and repeats its positions in 64 bits. */
static void decode_old_header(FieldReader *f, ImageHeader *header) {
        Superblock *super = &header->super;

        *super = (Superblock){
                .n_inodes = super->n_inodes,
                .codec_id = 1,
                .xattr_table = NO_TABLE,
                .export_table = NO_TABLE,
        };

        decode_old_positions(f, 32, header);
        f->bit += 48; /* the version, and the block size of version 1 */
        header->block_log = take(f, 16);
        super->flags = take(f, 8);
        header->n_uids = take(f, 8);
        super->n_ids = header->n_uids + take(f, 8);
        super->mtime = take(f, 32);
        super->root_inode = take(f, 64);
        super->block_size = take(f, 32);
        super->n_fragments = take(f, 32);
        super->fragment_table = take(f, 32);
        if (header->dialect.major == 2)
                return;

        decode_old_positions(f, 64, header);
        super->fragment_table = take(f, 64);
        if (super->flags & SUPER_EXPORTABLE)
                super->export_table = take(f, 64);
}

void decode_header(const Dialect *dialect, const uint8_t *bytes, ImageHeader *ret) {
        FieldReader *f = FIELD_READER(dialect, bytes + 4);

        *ret = (ImageHeader){
                .dialect = *dialect,
                .size = record_sizes(dialect)->superblock,
                .super.n_inodes = take(f, 32),
        };
        if (dialect->major == 4)
                decode_header_4(f, ret);
        else
                decode_old_header(f, ret);
}

unsigned decode_inode_type(const Dialect *dialect, const uint8_t bytes[2]) {
        return dialect->major == 4 ? take(FIELD_READER(dialect, bytes), 16)
                                   : take_bits(FIELD_READER(dialect, bytes), 4);
}

size_t inode_record_size(const Dialect *dialect, unsigned type) {
        static const uint8_t sizes[][2 * INODE_EXTENDED + 1] = {
                [2] = { 0, 15, 24, 6, 6, 6, 4, 4, 18 },
                [3] = { 0, 28, 32, 18, 18, 18, 16, 16, 31, 40 },
                [4] = { 0, 32, 32, 24, 24, 24, 20, 20, 40, RECORD_SIZE_MAX, 24, 28, 28, 24, 24 },
        };

        return type < ELEMENTSOF(sizes[0]) ? sizes[dialect->major][type] : 0;
}

/* The old 16-bit numbers are the low half of the new ones. */
static void set_device(ImageInode *inode, uint32_t number) {
        inode->device_major = (number >> 8) & 0xfff;
        inode->device_minor = (number & 0xff) | ((number >> 12) & 0xfff00);
}

static bool is_device(const ImageInode *inode) {
        return inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE;
}

static void decode_plain_file(FieldReader *f, unsigned start_width, unsigned size_width, ImageInode *inode) {
        inode->start = take(f, start_width);
        inode->fragment = take(f, 32);
        inode->fragment_offset = take(f, 32);
        inode->size = take(f, size_width);
}

static void decode_extended_file_4(FieldReader *f, ImageInode *inode) {
        inode->start = take(f, 64);
        inode->size = take(f, 64);
        inode->sparse = take(f, 64);
        inode->n_links = take(f, 32);
        inode->fragment = take(f, 32);
        inode->fragment_offset = take(f, 32);
        inode->xattrs = take(f, 32);
}

static void decode_directory_4(FieldReader *f, ImageInode *inode) {
        if (!inode->extended) {
                inode->listing_block = take(f, 32);
                inode->n_links = take(f, 32);
                inode->size = take(f, 16);
                inode->listing_offset = take(f, 16);
                inode->parent = take(f, 32);
                return;
        }

        inode->n_links = take(f, 32);
        inode->size = take(f, 32);
        inode->listing_block = take(f, 32);
        inode->parent = take(f, 32);
        inode->n_index = take(f, 16);
        inode->listing_offset = take(f, 16);
        inode->xattrs = take(f, 32);
}

static void decode_inode_4(FieldReader *f, ImageInode *inode) {
        f->bit += 16; /* the type */
        inode->permissions = take(f, 16);
        inode->uid = take(f, 16);
        inode->gid = take(f, 16);
        inode->mtime = take(f, 32);
        inode->number = take(f, 32);

        if (inode->type == INODE_DIRECTORY)
                decode_directory_4(f, inode);
        else if (inode->type == INODE_FILE && inode->extended)
                decode_extended_file_4(f, inode);
        else if (inode->type == INODE_FILE)
                decode_plain_file(f, 32, 32, inode);
        else {
                inode->n_links = take(f, 32);
                if (is_device(inode))
                        set_device(inode, take(f, 32));

                /* A link's xattr index comes after its target. */
                if (inode->type == INODE_SYMLINK)
                        inode->size = take(f, 32);
                else if (inode->extended)
                        inode->xattrs = take(f, 32);
        }
}

static void decode_old_directory(FieldReader *f, unsigned major, ImageInode *inode) {
        inode->size = take_bits(f, inode->extended ? 27 : 19);
        inode->listing_offset = take_bits(f, 13);
        if (major == 2) {
                inode->size += DOT_ENTRIES_SIZE;
                inode->mtime = take(f, 32);
        }
        inode->listing_block = take(f, major == 2 ? 24 : 32);
        if (inode->extended)
                inode->n_index = take(f, 16);
        if (major == 3)
                inode->parent = take(f, 32);
}

static void decode_old_inode(FieldReader *f, unsigned major, ImageInode *inode) {
        f->bit += 4; /* the type */
        inode->permissions = take_bits(f, 12);
        inode->uid = take(f, 8);
        inode->gid = take(f, 8);

        if (major == 3 || inode->type == INODE_FILE)
                inode->mtime = take(f, 32);
        if (major == 3) {
                inode->number = take(f, 32);
                if (inode->type != INODE_FILE || inode->extended)
                        inode->n_links = take(f, 32);
        }

        if (inode->type == INODE_DIRECTORY)
                decode_old_directory(f, major, inode);
        else if (inode->type == INODE_FILE)
                decode_plain_file(f, major == 2 ? 32 : 64, inode->extended ? 64 : 32, inode);
        else if (inode->type == INODE_SYMLINK)
                inode->size = take(f, 16);
        else if (is_device(inode))
                set_device(inode, take(f, 16));
}

void decode_inode(const Dialect *dialect, const uint8_t *bytes, ImageInode *ret) {
        unsigned type = decode_inode_type(dialect, bytes);

        *ret = (ImageInode){
                .type = type > INODE_EXTENDED ? type - INODE_EXTENDED : type,
                .extended = type > INODE_EXTENDED,
                .n_links = 1,
                .xattrs = NO_XATTRS,
                .fragment = NO_FRAGMENT,
        };
        if (dialect->major == 4)
                decode_inode_4(FIELD_READER(dialect, bytes), ret);
        else
                decode_old_inode(FIELD_READER(dialect, bytes), dialect->major, ret);
}

ListingHeader decode_listing_header(const Dialect *dialect, const uint8_t *bytes) {
        FieldReader *f = FIELD_READER(dialect, bytes);
        ListingHeader header = { .n_entries = take(f, dialect->major == 4 ? 32 : 8) + 1 };

        header.inode_block = take(f, dialect->major == 2 ? 24 : 32);
        if (dialect->major > 2)
                header.inode_number = take(f, 32);
        return header;
}

ListingEntry decode_listing_entry(const Dialect *dialect, const uint8_t *bytes) {
        FieldReader *f = FIELD_READER(dialect, bytes);
        ListingEntry entry = {};

        if (dialect->major == 4) {
                entry.inode_offset = take(f, 16);
                entry.number_delta = (int16_t) take(f, 16);
                entry.type = take(f, 16);
                entry.name_size = take(f, 16) + 1;
                return entry;
        }

        entry.inode_offset = take_bits(f, 13);
        entry.type = take_bits(f, 3);
        entry.name_size = take(f, 8) + 1;
        if (dialect->major == 3)
                entry.number_delta = (int16_t) take(f, 16);
        return entry;
}

ListingIndex decode_listing_index(const Dialect *dialect, const uint8_t *bytes) {
        FieldReader *f = FIELD_READER(dialect, bytes);
        ListingIndex index = { .position = take_bits(f, dialect->major == 2 ? 27 : 32) };

        index.block = take_bits(f, dialect->major == 2 ? 29 : 32);
        index.name_size = take(f, dialect->major == 4 ? 32 : 8) + 1;
        return index;
}

FragmentEntry decode_fragment(const Dialect *dialect, const uint8_t *bytes) {
        FieldReader *f = FIELD_READER(dialect, bytes);
        FragmentEntry entry = { .start = take(f, dialect->major == 2 ? 32 : 64) };

        entry.word = take(f, 32);
        return entry;
}
