/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The versions and byte orders of SquashFS, as both the decoder and the encoder of records know them. */

#include "format/format.h"

/* How an image departs from little-endian 4.0. */
typedef struct Dialect {
        uint16_t major, minor;
        bool big_endian;
        bool little_endian_lengths; /* of metadata blocks, in AVM's otherwise big-endian 4.0 */
        bool vendor_magic;          /* neither "hsqs" nor "sqsh" */
        char magic[5];              /* as it is in the file */
} Dialect;

#define DIALECT_STANDARD ((Dialect){ .major = 4, .magic = "hsqs" })

/* Whether Linux reads this layout today. */
static inline bool dialect_is_standard(const Dialect *dialect) {
        return dialect->major == 4 && !dialect->big_endian && !dialect->vendor_magic;
}

static inline bool dialect_has_big_endian_lengths(const Dialect *dialect) {
        return dialect->big_endian && !dialect->little_endian_lengths;
}

/* Holes and blocks above 64 KiB came with 3.1. A vendor's own minor number, such as AVM's 76, does not say
 * which release the kernel's code is from. */
static inline bool dialect_has_holes(const Dialect *dialect) {
        return dialect->major == 4 || (dialect->major == 3 && dialect->minor == 1);
}

static inline uint32_t dialect_block_size_max(const Dialect *dialect) {
        return dialect_has_holes(dialect) ? BLOCK_SIZE_MAX : 64 << 10;
}

/* Before 4.0, the superblock counts user ids and group ids in a byte each, and a device's major and minor
 * number have a byte each. */
#define OLD_IDS_MAX 255
#define OLD_DEVICE_NUMBER_MAX 255

/* Before 4.0, this in place of a group's index means "the same number as the user". */
#define OLD_GID_IS_UID 255

typedef struct ImageHeader {
        Dialect dialect;
        Superblock super; /* before 4.0 the codec is gzip, and tables that did not exist are NO_TABLE */
        uint32_t size;    /* of the superblock on disk */
        uint16_t block_log;
        bool streamed; /* it was found at the end of the file; see STREAMED_MAGIC */

        /* Before 4.0 the id table is a plain array: this many user ids, then the group ids. */
        uint16_t n_uids;
        uint64_t gid_table;
} ImageHeader;

/* The largest superblock, that of version 3. */
#define HEADER_SIZE_MAX 119

/* Bytes on disk. */
typedef struct RecordSizes {
        uint8_t superblock, listing_header, listing_entry, listing_index, fragment, table_pointer;
} RecordSizes;

#define RECORD_SIZE_MAX 56

/* For versions 2 to 4. */
const RecordSizes *record_sizes(const Dialect *dialect);
