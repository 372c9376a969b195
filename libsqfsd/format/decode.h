/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Records of every version and byte order, from bytes into the terms of 4.0. Decoding only moves fields:
 * whether their values are sound is for the caller to judge. */

#include "format/dialect.h"

/* A place in a table of metadata blocks. */
typedef struct MetadataCursor {
        uint64_t block;  /* where the block is stored, from the start of the image */
        uint32_t offset; /* in its expanded bytes */
} MetadataCursor;

/* A plain value that owns nothing. */
typedef struct ImageInode {
        uint64_t reference; /* block << 16 | offset; shared by hard links and by nothing else */
        uint32_t number;    /* never 0; version 2 has none, so there it is made from the reference */
        InodeType type;     /* the basic one */
        bool extended;
        uint16_t permissions;
        uint32_t uid, gid;
        uint32_t mtime;
        uint32_t n_links;
        uint32_t xattrs; /* an index that equal sets share, or NO_XATTRS */
        uint64_t size;   /* of the content, the target, or the listing plus 3 */

        uint32_t device_major, device_minor;

        /* Files. */
        uint64_t start; /* of the first stored block */
        uint64_t sparse;
        uint32_t n_blocks; /* without the tail in a fragment */
        uint32_t fragment; /* or NO_FRAGMENT */
        uint32_t fragment_offset;

        /* Directories. */
        uint32_t listing_block; /* from the start of the directory table */
        uint32_t listing_offset;
        uint32_t parent; /* its number; unchecked */
        uint32_t n_index;

        MetadataCursor rest; /* the block list, the target or the index */
} ImageInode;

/* Heads a run of directory entries whose inodes share a metadata block. */
typedef struct ListingHeader {
        uint64_t n_entries;
        uint32_t inode_block;
        uint32_t inode_number;
} ListingHeader;

/* The name follows. */
typedef struct ListingEntry {
        uint16_t inode_offset;
        int16_t number_delta;
        uint16_t type;
        uint32_t name_size;
} ListingEntry;

/* An entry of a directory's index. The first name under the header follows. */
typedef struct ListingIndex {
        uint32_t position; /* of the header in the listing */
        uint32_t block;    /* where the header begins, from the start of the directory table */
        uint64_t name_size;
} ListingIndex;

uint64_t decode_number(bool big_endian, const uint8_t *bytes, size_t size);
void decode_header(const Dialect *dialect, const uint8_t *bytes, ImageHeader *ret);

/* The first two bytes of an inode give its type, and the type gives its size: 0 for an unknown one. */
unsigned decode_inode_type(const Dialect *dialect, const uint8_t bytes[2]);
size_t inode_record_size(const Dialect *dialect, unsigned type);

/* Leaves table indexes in `uid` and `gid`, and whatever the record lacks at 0 or "none". */
void decode_inode(const Dialect *dialect, const uint8_t *bytes, ImageInode *ret);

ListingHeader decode_listing_header(const Dialect *dialect, const uint8_t *bytes);
ListingEntry decode_listing_entry(const Dialect *dialect, const uint8_t *bytes);
ListingIndex decode_listing_index(const Dialect *dialect, const uint8_t *bytes);
FragmentEntry decode_fragment(const Dialect *dialect, const uint8_t *bytes);
