/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The reader as the engine and the tools see it. Every function may be called from many threads on one
 * image; a cursor serves one thread at a time, owns nothing, and may be copied to resume from later.
 * What is returned has been checked against the image's bounds. Damage is -EBADMSG, and no message names
 * the image's file: the caller puts that in front. */

#include "base/cleanup.h"
#include "base/error.h"
#include "base/limits.h"
#include "codec/codec.h"
#include "format/decode.h"
#include "sqfsd-image.h"

typedef sqfsd_image Image;

/* Duplicates the descriptor. Fails as image_probe() does, or on unsound tables. */
int image_open(int fd, uint64_t offset, Image **ret, Error *error);
Image *image_free(Image *image);
DEFINE_CLEANUP(Image *, image_free);

/* Where the parts begin, from the start of the image. Each ends where the next begins, so a part that is
 * absent is empty. A table's part includes its index. */
typedef struct ImageLayout {
        uint64_t data, inodes, directories, fragments, exports, ids, xattrs, end;
} ImageLayout;

/* The image's offset in the user's file, and that file's size. */
typedef struct ImageOrigin {
        uint64_t offset, file_size;
} ImageOrigin;

typedef struct ImageInfo {
        Dialect dialect;
        Superblock super;
        ImageLayout layout;
        CodecId codec;    /* what the blocks hold, which on a vendor's image is not what `super` says */
        bool vendor_lzma; /* LZMA that the superblock does not announce, or in a vendor's framing */
        bool streamed;    /* its superblock is at the end of the file */
        uint32_t n_xattr_sets;
        uint16_t n_uids; /* before 4.0: how many of the ids are users' */

        int fd;             /* the image's own duplicate */
        uint64_t offset;    /* of the image in its file */
        uint64_t file_size; /* when it was opened */
        ImageOrigin origin; /* the same two, unless `fd` has what was decoded from gzip or UBI */

        uint8_t options[CODEC_OPTIONS_MAX]; /* the body of the options block */
        size_t options_size;                /* 0 if there is none */
} ImageInfo;

const ImageInfo *image_info(const Image *image);
void image_set_origin(Image *image, ImageOrigin origin);

/* Whether it is SquashFS as today's tools write it, and no old or vendor's form. */
static inline bool image_is_current_format(const ImageInfo *info) {
        return dialect_is_standard(&info->dialect) && !info->vendor_lzma;
}

/* Whether only its blocks can tell what they hold; see image_find_framing(). */
static inline bool image_may_be_framed(const ImageInfo *info) {
        return !image_is_current_format(info) && (info->codec == CODEC_GZIP || info->codec == CODEC_LZMA);
}

/* Inodes. */

const ImageInode *image_root(const Image *image);
int image_inode(Image *image, uint64_t reference, ImageInode *ret, Error *error);

/* The one that follows in the inode table; `ret` may be `inode`. Returns 1, or 0 after the last. */
int image_inode_after(Image *image, const ImageInode *inode, ImageInode *ret, Error *error);

/* For reading ahead: moves on to the next regular file that is not empty, if one is near. Damage ends the
 * search like the table's end, and is left for a real read to report. */
bool image_next_content(Image *image, ImageInode *inode);

/* With the S_IF* bits. */
uint32_t image_inode_mode(const ImageInode *inode);

/* Not empty, and without NUL bytes inside. */
int image_read_link(Image *image, const ImageInode *link, char ret[LIMIT_SYMLINK + 1], Error *error);

/* Directories. */

typedef struct ImageEntry {
        uint64_t reference;
        uint32_t number;
        InodeType type;
        uint16_t name_size;
        char name[LIMIT_NAME + 1]; /* never empty, "." or "..", and without a slash */
} ImageEntry;

typedef struct DirectoryCursor {
        ImageEntry entry;  /* the one read last */
        uint32_t position; /* bytes of the listing read so far; above 0 after an entry, and rising */

        /* Private to the reader. */
        uint32_t size;
        MetadataCursor at;
        MetadataCursor header; /* of the current run of entries */
        uint32_t header_position, header_left, header_block, header_number;
} DirectoryCursor;

/* Returns 0 or -ENOTDIR. */
int image_directory_begin(Image *image, const ImageInode *directory, DirectoryCursor *ret, Error *error);

/* Resumes after the entry at which a cursor had this `position`, through the index. */
int image_directory_seek(
        Image *image, const ImageInode *directory, uint32_t position, DirectoryCursor *ret, Error *error);

/* Returns 1 with `cursor->entry`, or 0 after the last. Names ascend strictly, except in version 2.0. */
int image_directory_next(Image *image, DirectoryCursor *cursor, Error *error);

/* Like image_inode(), and checks that the entry and the inode agree. */
int image_entry_inode(Image *image, const ImageEntry *entry, ImageInode *ret, Error *error);

/* One name, through the index. Returns 1, or 0 if there is none; or -ENOTDIR. */
int image_find(Image *image, const ImageInode *directory, const char *name, ImageInode *ret, Error *error);

/* A path from the root. Links are followed inside the image, the last one only with `follow`. Messages name
 * the path. `ret_resolved` may be NULL; it gets the path without links, dots or a leading slash, which is ""
 * for the root and which the caller frees. Returns 0, -ENOENT, -ENOTDIR, -ELOOP or -ENAMETOOLONG. */
int image_lookup(
        Image *image, const char *path, bool follow, ImageInode *ret, char **ret_resolved, Error *error);

/* Extended attributes. */

typedef struct ImageXattr {
        char name[LIMIT_XATTR_NAME + 1]; /* with its prefix */
        uint32_t size;
        uint8_t value[LIMIT_XATTR_VALUE];
} ImageXattr;

typedef struct XattrCursor {
        MetadataCursor at;
        uint32_t left;
        uint64_t bytes_read;
} XattrCursor;

/* Reads nothing for an inode without any. */
int image_xattrs_begin(Image *image, const ImageInode *inode, XattrCursor *ret, Error *error);

/* Returns 1, or 0 after the last. */
int image_xattrs_next(Image *image, XattrCursor *cursor, ImageXattr *ret, Error *error);

/* File content, the simple way: on the caller's thread, through a bounded cache of expanded blocks.
 * Returns the number of bytes, which is below `size` only at the end of the file. */
int64_t
image_read(Image *image, const ImageInode *file, uint64_t offset, void *buffer, size_t size, Error *error);

/* The first offset from `offset` up to `end` that lies in a hole, or else in data; or `end` if there is
 * none. */
int64_t
image_seek(Image *image, const ImageInode *file, uint64_t offset, uint64_t end, bool to_hole, Error *error);

/* Caches blocks that are read whole too, for threads that may want the same block at once. Call it before
 * other threads use the image. */
void image_cache_whole_blocks(Image *image);

/* File content in steps, so that one thread can read and another expand. */

typedef struct ImageBlock {
        uint64_t start; /* from the start of the image */
        uint32_t word;  /* WORD_SIZE(), at most the block size, and WORD_UNCOMPRESSED; 0 for a hole */
        uint32_t size;  /* what it must expand to; 0 for a fragment block, whose size is not recorded */
} ImageBlock;

typedef struct BlockCursor {
        MetadataCursor at;
        uint64_t start;      /* of the next stored block */
        uint64_t bytes_left; /* of the file, without its tail in a fragment */
} BlockCursor;

/* Starts at block `first`, at most `n_blocks`. Far into a file, it uses a cached index. */
int image_blocks_begin(Image *image, const ImageInode *file, uint32_t first, BlockCursor *ret, Error *error);

/* Gives up to `n` blocks, which are stored one after the other. Returns how many, 0 after the last. */
int image_blocks_next(Image *image, BlockCursor *cursor, ImageBlock *ret, unsigned n, Error *error);

int image_fragment(Image *image, uint32_t index, ImageBlock *ret, Error *error);

/* The bytes of a file that are in its fragment block; 0 if it has none. */
uint32_t image_tail_size(const Image *image, const ImageInode *file);

/* Whether the tail lies inside its fragment block, once that has expanded to `fragment_size`. */
int image_check_tail(const Image *image, const ImageInode *file, size_t fragment_size, Error *error);

/* Bytes as they are stored, such as one block or a run of them. */
int image_read_stored(const Image *image, uint64_t start, void *buffer, size_t size, Error *error);

int image_decoder_new(const Image *image, Decoder **ret, Error *error);

/* For an image whose superblock says gzip or lzma: how its blocks are framed. If only one kind of block is
 * ever compressed, it speaks for both. If neither is, both are FRAMING_NONE. */
int image_find_framing(Image *image, BlockFraming *ret_data, BlockFraming *ret_metadata, Error *error);

/* Does no I/O and takes no lock. Copies a raw block and zeroes a hole. `output` has room for `block->size`
 * bytes, or the block size for a fragment block. Returns the expanded size, which it has checked. */
int image_expand(const Image *image,
                 Decoder *decoder,
                 const ImageBlock *block,
                 const void *stored,
                 void *output,
                 Error *error);
