/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The data area of an image in the making, and the rules that the serial reference and the pipeline share.
 *
 * A file is a run of blocks, followed by a tail that goes into a fragment block; either may be empty.
 * Files are taken in the source's order:
 *
 *   - A run is appended, unless an equal one is stored. Blocks of zeros take no space.
 *   - A tail joins the open fragment block for its kind of content, unless an equal one is stored. If it
 *     does not fit, that block is appended and a new one opened. Fragment blocks are numbered as they open.
 *   - At the end the open fragment blocks are appended, in the order of their kinds. */

#include "encode/content-kind.h"
#include "pack/settings.h"
#include "tree/tree.h"

/* The words of a file's run start at `first_word`. */
typedef struct RunPlacement {
        Inode *inode;
        uint64_t first_word;
} RunPlacement;

typedef struct DataFigures {
        uint64_t content_bytes, hole_bytes;
        uint64_t duplicate_files, duplicate_bytes;
        uint64_t fragment_read_backs, data_read_backs;
        uint64_t cache_hits, cache_misses;
} DataFigures;

typedef struct DataArea {
        uint64_t end;
        ARRAY(FragmentEntry) fragments;
        ARRAY(uint32_t) words;
        ARRAY(RunPlacement) placements;
        DataFigures figures;
} DataArea;

/* An empty area, which starts after the superblock and the codec's options. */
void data_area_init(DataArea *area, const PackSettings *settings);
void data_area_done(DataArea *area);

/* Numbers a new fragment block, whose entry is filled in once it is appended. */
int data_area_add_fragment(DataArea *area, uint32_t *ret_index, Error *error);

/* Gives a file the place of an equal tail. */
void data_area_share_tail(DataArea *area, Inode *inode, const Location *earlier, uint32_t size);

typedef struct OpenFragment {
        uint8_t *bytes;
        uint32_t size; /* 0 while none is open */
        uint32_t index;
} OpenFragment;

/* Which of the open fragment blocks a tail joins. */
ContentKind tail_kind(const PackSettings *settings, const uint8_t *bytes, uint32_t size);

void fragment_add_tail(OpenFragment *fragment, Inode *inode, const uint8_t *bytes, uint32_t size);

/* Where a run is said to start if it has nothing but holes. */
#define EMPTY_RUN_START SUPERBLOCK_SIZE

uint32_t file_tail_size(const Inode *inode, const PackSettings *settings);
uint64_t file_run_size(const Inode *inode, const PackSettings *settings);

/* Gives a file the location of one with no run and no tail. */
void file_begin(Inode *inode);

/* Whether data blocks, or fragment blocks, are to go through the codec. */
bool blocks_are_compressed(const PackSettings *settings, bool fragments);

/* The size word for what encoder_compress() made of `size` bytes. */
static inline uint32_t block_word(uint32_t size, int compressed_size) {
        return compressed_size > 0 ? (uint32_t) compressed_size : size | WORD_UNCOMPRESSED;
}

bool block_is_zero(const uint8_t *bytes, size_t size);

/* Expands a block that was read back into room for a whole block. The decoder is made on first use. */
int block_expand(const PackSettings *settings,
                 Decoder **decoder,
                 const void *stored,
                 uint32_t word,
                 void *ret_bytes,
                 Error *error);
