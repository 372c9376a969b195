/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The data area of an image that is being written, and the rules that alone decide its bytes. serial.c
 * follows them one block at a time and the pipeline (pipeline.h) on many threads, and both give the same
 * image.
 *
 * Terms:
 *   block           a block size's worth of a file, compressed on its own
 *   run             a file's blocks. They are stored without a gap, as the inode has only the start of the
 *                   first and a size word for each (tree/block-list.h).
 *   hole            blocks of zeros, which have words but take no space
 *   tail            the rest of a file after its last whole block. With --no-fragments, and for a file of
 *                   a block or more with --no-tail-packing, that rest is a short last block of the run.
 *   fragment block  the tails of many files, compressed together
 *   word            an entry of a block list in memory: a block's size word, or a hole word, which counts
 *                   the blocks of a whole hole
 *   kind            text, executable, compressed or other (encode/content-kind.h)
 *
 * A file is a run and a tail, either of which may be empty. Files are taken in the source's order:
 *
 *   - A run is appended, unless an equal one is stored (runs.h). Only a whole run is shared.
 *   - A tail joins the open fragment block for its kind of content, unless an equal one is stored (tails.h).
 *     If it does not fit, that block is appended and a new one opened. Fragment blocks are numbered as they
 *     open.
 *   - At the end the open fragment blocks are appended, in the order of their kinds.
 *
 * A file's own Storage (tree/content.h) goes before the image's settings:
 *
 *   - It has no tail if it is aligned, or is to be compressed otherwise than the fragment blocks are.
 *   - Its run is equal only to one with the same compression, alignment and use of holes. Zeros are appended
 *     before a new run until it is aligned.
 *   - In a fragment group, its tail joins that group's open block. Groups come after the kinds.
 *   - Without deduplication, it neither shares what is stored, nor is shared later.
 *
 * "Equal" always means that the bytes were compared. Hashes only find the candidates. */

#include "base/limits.h"
#include "encode/content-kind.h"
#include "pack/settings.h"
#include "tree/block-list.h"
#include "tree/tree.h"

/* Where a file's block list is among the area's words. That array is reallocated as it grows, so the
 * inode gets its pointer only at the end. Files with equal runs share one list. */
typedef struct RunPlacement {
        Inode *inode;
        size_t first_word, n_words;
} RunPlacement;

typedef struct DataFigures {
        uint64_t content_bytes, hole_bytes;
        uint64_t duplicate_files, duplicate_bytes;
        uint64_t fragment_read_backs, data_read_backs;
        uint64_t cache_hits, cache_misses;
} DataFigures;

typedef struct DataArea {
        uint64_t end; /* where the next block goes */
        ARRAY(FragmentEntry) fragments;
        BlockLists words; /* the block lists of all stored runs, one after the other */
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

/* A fragment block that is still taking tails. */
typedef struct OpenFragment {
        uint8_t *bytes;
        uint32_t size; /* 0 while none is open */
        uint32_t index;
} OpenFragment;

#define OPEN_FRAGMENTS_MAX (_CONTENT_KIND_MAX + LIMIT_FRAGMENT_GROUPS)

/* Which of the open fragment blocks a tail joins. */
unsigned tail_slot(const Inode *inode, const PackSettings *settings, const uint8_t *bytes, uint32_t size);

void fragment_add_tail(OpenFragment *fragment, Inode *inode, const uint8_t *bytes, uint32_t size);

/* Where a run is said to start if it has nothing but holes. */
#define EMPTY_RUN_START SUPERBLOCK_SIZE

uint32_t file_tail_size(const Inode *inode, const PackSettings *settings);
uint64_t file_run_size(const Inode *inode, const PackSettings *settings);

/* How many blocks a file's block list covers. The file must have its location. */
uint64_t file_n_blocks(const Inode *inode, uint32_t block_size);

/* Gives a file the location of one with no run and no tail. */
void file_begin(Inode *inode);

/* Whether data blocks, or fragment blocks, are to go through the codec. */
bool blocks_are_compressed(const PackSettings *settings, bool fragments);

bool file_is_compressed(const Inode *inode, const PackSettings *settings);
bool file_is_deduplicated(const Inode *inode, const PackSettings *settings);

/* In a dialect without holes, zeros are stored like other bytes. */
bool file_may_have_holes(const Inode *inode, const PackSettings *settings);

/* Two files can share a run only if this is the same for both. */
uint32_t file_run_format(const Inode *inode, const PackSettings *settings);

/* Appends zeros until the area's end is a multiple of 2^alignment_log. */
int data_area_align(DataArea *area, const IoFile *image, unsigned alignment_log, Error *error);

/* The size word for what encoder_compress() made of `size` bytes. */
static inline uint32_t block_word(uint32_t size, int compressed_size) {
        return compressed_size > 0 ? (uint32_t) compressed_size : size | WORD_UNCOMPRESSED;
}

/* The bytes that a word of a block list takes in the data area. */
static inline uint32_t word_stored_size(uint32_t word) {
        return word_is_hole(word) ? 0 : WORD_SIZE(word);
}

bool block_is_hole(const Inode *inode, const PackSettings *settings, const uint8_t *bytes, size_t size);

/* Expands a block that was read back into room for a whole block. The decoder is made on first use. */
int block_expand(const PackSettings *settings,
                 Decoder **decoder,
                 const void *stored,
                 uint32_t word,
                 void *ret_bytes,
                 Error *error);
