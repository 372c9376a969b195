/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The records of versions 3 and 4, to bytes of either order. Callers have checked that every value fits its
 * field. */

#include "format/dialect.h"

/* Returns the size. The header's own `size` and `block_log` are not read. */
size_t header_encode(const ImageHeader *header, uint8_t ret[HEADER_SIZE_MAX]);

/* A record without its variable part: the names, block words and targets that follow it. */
typedef struct Record {
        uint8_t bytes[RECORD_SIZE_MAX];
        uint32_t size;
        bool big_endian;
} Record;

/* What an inode of either form holds. */
typedef struct InodeFields {
        InodeType type;
        uint16_t permissions, uid_index, gid_index;
        uint32_t mtime, number, n_links;
        uint32_t xattrs; /* or NO_XATTRS */

        union {
                struct {
                        uint64_t listing; /* a metadata reference */
                        uint32_t listing_size, parent;
                        uint16_t n_index;
                } directory;
                struct {
                        uint64_t start, size, sparse;
                        uint32_t fragment, fragment_offset;
                } file;
                struct {
                        uint32_t major, minor;
                } device;
                uint32_t target_size;
        };
} InodeFields;

/* The most bytes that a directory's listing may have. */
uint32_t listing_size_max(const Dialect *dialect);

/* Chooses the basic form wherever it can hold the fields. A symlink's xattr id is left to the caller,
 * because it follows the target. */
Record inode_encode(const Dialect *dialect, const InodeFields *inode);

Record directory_header_encode(const Dialect *dialect,
                               uint32_t n_entries,
                               uint32_t inode_block,
                               uint32_t base_number);
Record directory_entry_encode(const Dialect *dialect,
                              uint16_t inode_offset,
                              int16_t number_delta,
                              InodeType type,
                              size_t name_size);
Record
directory_index_encode(const Dialect *dialect, uint32_t listing_offset, uint32_t block, size_t name_size);
Record fragment_entry_encode(const Dialect *dialect, const FragmentEntry *fragment);

/* `ret_stored_name` is the rest of the name after its prefix, which is one of the three that exist. */
Record
xattr_key_encode(const Dialect *dialect, const char *name, bool out_of_line, const char **ret_stored_name);
Record xattr_id_encode(const Dialect *dialect, uint64_t reference, uint32_t n_pairs, uint32_t size);
Record xattr_table_encode(const Dialect *dialect, uint64_t pairs_start, uint32_t n_ids);

/* What precedes a metadata block. `flags` are the superblock's. */
Record metadata_header_encode(const Dialect *dialect, uint16_t flags, size_t stored_size, bool raw);

Record u32_encode(const Dialect *dialect, uint32_t value);
Record u64_encode(const Dialect *dialect, uint64_t value);
