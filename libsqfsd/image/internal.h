/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the files of the reader share. */

#include "base/array.h"
#include "image/buffer-cache.h"
#include "image/storage-details.h"

#define error_damaged(error, ...) error_set(error, -EBADMSG, __VA_ARGS__)

typedef enum TableKind {
        TABLE_INODES,
        TABLE_DIRECTORIES,
        TABLE_FRAGMENTS,
        TABLE_EXPORTS,
        TABLE_IDS,
        TABLE_XATTR_PAIRS,
        TABLE_XATTR_SETS,
        N_TABLES,
} TableKind;

/* A run of metadata blocks. */
typedef struct ImageTable {
        uint64_t start, end;

        /* Only for tables of equal records, which are found through an index of their blocks. */
        ARRAY(uint64_t) blocks;
        uint32_t n_records, record_size;
} ImageTable;

#define XATTR_SET_SIZE 16

/* Constant once it is open, but for the caches and the spare decoders. */
struct sqfsd_image {
        ImageInfo info;
        ImageHeader header;
        ImageTable tables[N_TABLES];
        bool guess_codec; /* each block may be zlib or any framing of LZMA */
        bool caches_whole_blocks;
        uint32_t *ids;
        ImageInode root;

        BufferCache metadata, blocks, block_indexes;

        pthread_mutex_t mutex;
        ARRAY(Decoder *) spare_decoders;
};

static inline uint64_t image_number(const Image *image, const uint8_t *bytes, size_t size) {
        return decode_number(image->info.dialect.big_endian, bytes, size);
}

/* The header of a metadata block: its stored length, and METADATA_UNCOMPRESSED. */
static inline unsigned image_metadata_header(const Image *image, const uint8_t bytes[2]) {
        return decode_number(dialect_has_big_endian_lengths(&image->info.dialect), bytes, 2);
}

int image_pread(int fd, uint64_t position, void *buffer, size_t size, Error *error);

/* decoder_expand() with one of the spare decoders, so that any thread may call it. */
int image_decompress(Image *image, const void *input, size_t size, void *output, size_t capacity);

/* Steps of opening, in their order. */
int image_locate_tables(Image *image, Error *error);
int image_identify_variant(Image *image, Error *error);

const char *image_table_name(TableKind kind);

/* Two bytes, or three in an old image with check data. */
size_t metadata_header_size(const Image *image);

/* A whole block, with its header counted in `stored_size`. */
int metadata_load(Image *image, uint64_t position, CachedBuffer **ret, Error *error);

/* Reads across blocks, or skips if `buffer` is NULL, and never leaves the table. */
int metadata_read(
        Image *image, TableKind kind, MetadataCursor *cursor, void *buffer, uint64_t size, Error *error);
int metadata_read_record(Image *image, TableKind kind, uint32_t index, void *buffer, Error *error);

/* The position that a reference (block << 16 | offset) names. It is checked when it is read from. */
MetadataCursor metadata_cursor(const Image *image, TableKind kind, uint64_t reference);

/* image_find(), which also adds the number of entries that it scanned to a count. */
int directory_find(Image *image,
                   const ImageInode *directory,
                   const char *name,
                   uint64_t *n_scanned,
                   ImageInode *ret,
                   Error *error);

/* Where Linux looks for the header that an index entry names. */
MetadataCursor
directory_index_target(const Image *image, const ImageInode *directory, const ListingIndex *entry);

/* Only version 2.0 has unsorted listings. */
static inline bool image_sorts_names(const Image *image) {
        return image->info.dialect.major > 2 || image->info.dialect.minor > 0;
}

/* The most cursors in one file's block index; see blocks.c. */
#define BLOCK_INDEX_ENTRIES 2048

/* Makes up an inode number for version 2, which stores none. Inodes lie at least 4 bytes apart in a block,
 * and blocks at least 8 in the table, so the two parts of the sum do not overlap. */
static inline uint32_t number_from_reference(uint64_t reference) {
        return (((reference >> 16) << 8) + ((reference & 0xffff) >> 2)) % UINT32_MAX + 1;
}

/* Turns what a decoder returned for a block into its size or an error. */
int image_check_expanded(const ImageBlock *block, int result, Error *error);

/* Returns 0, -EISDIR or -EINVAL. */
int image_require_file(const ImageInode *file, Error *error);
