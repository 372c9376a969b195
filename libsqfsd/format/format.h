/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The constants and plain records of SquashFS 4.0, in host byte order. */

#include <sys/stat.h>

#include "base/macro.h"

#define SQUASHFS_MAGIC 0x73717368U
#define SUPERBLOCK_SIZE 96
#define IMAGE_PADDING 4096

/* A streamed image has this and zeros in place of its superblock, which is the last thing in its file. */
#define STREAMED_MAGIC "HSQS"

#define BLOCK_SIZE_MIN 4096
#define BLOCK_SIZE_MAX (1 << 20)
#define BLOCK_SIZE_DEFAULT (128 << 10)

#define METADATA_SIZE 8192
#define METADATA_UNCOMPRESSED 0x8000U

/* A size word gives a data or fragment block's stored size. A word of 0 is a hole. */
#define WORD_UNCOMPRESSED (1U << 24)
#define WORD_SIZE(word) ((word) & (WORD_UNCOMPRESSED - 1))

#define NO_FRAGMENT UINT32_MAX
#define NO_XATTRS UINT32_MAX
#define NO_TABLE UINT64_MAX

/* A directory's size counts this much for "." and "..", which are not stored. */
#define DOT_ENTRIES_SIZE 3

#define DIRECTORY_HEADER_ENTRIES 256
#define XATTR_OUT_OF_LINE 0x100

typedef enum InodeType {
        INODE_DIRECTORY = 1,
        INODE_FILE,
        INODE_SYMLINK,
        INODE_BLOCK_DEVICE,
        INODE_CHAR_DEVICE,
        INODE_FIFO,
        INODE_SOCKET,
} InodeType;

static inline InodeType inode_type_of_mode(uint32_t mode) {
        switch (mode & S_IFMT) {
        case S_IFDIR:
                return INODE_DIRECTORY;
        case S_IFLNK:
                return INODE_SYMLINK;
        case S_IFBLK:
                return INODE_BLOCK_DEVICE;
        case S_IFCHR:
                return INODE_CHAR_DEVICE;
        case S_IFIFO:
                return INODE_FIFO;
        case S_IFSOCK:
                return INODE_SOCKET;
        default:
                return INODE_FILE;
        }
}

/* Added to a basic type to give its extended form. */
#define INODE_EXTENDED 7

enum {
        SUPER_UNCOMPRESSED_INODES = 0x0001,
        SUPER_UNCOMPRESSED_DATA = 0x0002,
        SUPER_CHECK_DATA = 0x0004,
        SUPER_UNCOMPRESSED_FRAGMENTS = 0x0008,
        SUPER_NO_FRAGMENTS = 0x0010,
        SUPER_TAIL_PACKING = 0x0020,
        SUPER_DEDUPLICATED = 0x0040,
        SUPER_EXPORTABLE = 0x0080,
        SUPER_UNCOMPRESSED_XATTRS = 0x0100,
        SUPER_NO_XATTRS = 0x0200,
        SUPER_CODEC_OPTIONS = 0x0400,
        SUPER_UNCOMPRESSED_IDS = 0x0800,
};

#define SUPER_ALL_UNCOMPRESSED                                                                \
        (SUPER_UNCOMPRESSED_INODES | SUPER_UNCOMPRESSED_DATA | SUPER_UNCOMPRESSED_FRAGMENTS | \
         SUPER_UNCOMPRESSED_XATTRS | SUPER_UNCOMPRESSED_IDS)

typedef struct Superblock {
        uint32_t n_inodes;
        uint32_t mtime;
        uint32_t block_size;
        uint32_t n_fragments;
        uint16_t codec_id;
        uint16_t flags;
        uint16_t n_ids;
        uint64_t root_inode;
        uint64_t bytes_used;
        uint64_t id_table;
        uint64_t xattr_table;
        uint64_t inode_table;
        uint64_t directory_table;
        uint64_t fragment_table;
        uint64_t export_table;
} Superblock;

typedef struct FragmentEntry {
        uint64_t start;
        uint32_t word;
} FragmentEntry;
