/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a file's blocks are, and what makes a stored block sound.
 *
 * An inode gives the position of the file's first block, and then a list of one 32-bit "word" for each
 * block: its stored size and a flag for uncompressed, or 0 for a hole. So the position of block N is the sum
 * of all sizes before it, and a read far into a large file would have to scan the list each time.
 *
 * The block index avoids that. The first read past a file's first few blocks scans its whole list once, and
 * saves a cursor at every `stride` blocks. A later read starts from the nearest saved cursor and scans less
 * than one stride. The stride grows with the file so that an index never exceeds BLOCK_INDEX_ENTRIES, and
 * only a few indexes are cached. Memory is thus the same for any size of file; the list itself is never
 * held.
 *
 * Every block that this file returns, but for holes, lies inside the data area and is no larger than the
 * block size. */

#include <string.h>

#include "image/internal.h"

#define WORDS_PER_READ 256

static int check_block(const Image *image, const ImageBlock *block, Error *error) {
        const ImageLayout *layout = &image->info.layout;
        uint32_t block_size = image->info.super.block_size, stored = WORD_SIZE(block->word);
        bool raw = block->word & WORD_UNCOMPRESSED;

        if (block->word >= 2 * WORD_UNCOMPRESSED)
                return error_damaged(error, "a block's size word %#" PRIx32 " has unknown bits",
                                     block->word);
        if (stored == 0)
                return error_damaged(error, "a block has a stored size of 0");
        if (stored > block_size)
                return error_damaged(error, "a block's stored size of %" PRIu32 " is above the block size",
                                     stored);
        if (stored == block_size && !raw)
                return error_damaged(error, "a compressed block is as large as the block size");
        if (raw && block->size != 0 && stored != block->size)
                return error_damaged(error,
                                     "an uncompressed block has %" PRIu32 " bytes instead of %" PRIu32,
                                     stored, block->size);
        if (block->start < layout->data || block->start > layout->inodes ||
            stored > layout->inodes - block->start)
                return error_damaged(error, "the block at byte %" PRIu64 " lies outside the data area",
                                     block->start);
        return 0;
}

int image_blocks_next(Image *image, BlockCursor *cursor, ImageBlock *ret, unsigned n, Error *error) {
        uint32_t block_size = image->info.super.block_size;
        uint8_t words[WORDS_PER_READ][4];
        int r;

        n = MIN(n, DIV_ROUND_UP(cursor->bytes_left, block_size));
        for (unsigned i = 0; i < n; i++) {
                if (i % WORDS_PER_READ == 0) {
                        r = metadata_read(image, TABLE_INODES, &cursor->at, words,
                                          MIN(n - i, WORDS_PER_READ) * sizeof(words[0]), error);
                        if (r < 0)
                                return error_prefix(error, r, "block list");
                }

                ret[i] = (ImageBlock){
                        .start = cursor->start,
                        .word = image_number(image, words[i % WORDS_PER_READ], sizeof(words[0])),
                        .size = MIN(cursor->bytes_left, block_size),
                };
                r = ret[i].word == 0 ? 0 : check_block(image, &ret[i], error);
                if (r < 0)
                        return r;

                cursor->start += WORD_SIZE(ret[i].word);
                cursor->bytes_left -= ret[i].size;
        }
        return n;
}

static int skip_blocks(Image *image, BlockCursor *cursor, uint32_t n, Error *error) {
        ImageBlock blocks[WORDS_PER_READ];
        int r = 1;

        for (; n > 0 && r > 0; n -= r) {
                r = image_blocks_next(image, cursor, blocks, MIN(n, WORDS_PER_READ), error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static BlockCursor first_block(const Image *image, const ImageInode *file) {
        return (BlockCursor){ file->rest, file->start, file->size - image_tail_size(image, file) };
}

/* The lower bound spares small files an index: scanning that many words is a single read of metadata. */
static uint32_t index_stride(const ImageInode *file) {
        return MAX(file->n_blocks / BLOCK_INDEX_ENTRIES + 1, WORDS_PER_READ / 2);
}

typedef struct IndexedFile {
        Image *image;
        const ImageInode *file;
} IndexedFile;

static int fill_index(const void *context, CachedBuffer *cached, Error *error) {
        const IndexedFile *indexed = context;
        BlockCursor *index = (BlockCursor *) cached->bytes;
        uint32_t stride = index_stride(indexed->file);
        int r = 0;

        index[0] = first_block(indexed->image, indexed->file);
        for (uint32_t i = 1; i <= indexed->file->n_blocks / stride && r >= 0; i++) {
                index[i] = index[i - 1];
                r = skip_blocks(indexed->image, &index[i], stride, error);
        }
        return r;
}

int image_require_file(const ImageInode *file, Error *error) {
        if (file->type == INODE_DIRECTORY)
                return error_set(error, -EISDIR, "is a directory");
        if (file->type != INODE_FILE)
                return error_set(error, -EINVAL, "not a regular file");
        return 0;
}

int image_blocks_begin(
        Image *image, const ImageInode *file, uint32_t first, BlockCursor *ret, Error *error) {
        uint32_t stride = index_stride(file);
        int r;

        r = image_require_file(file, error);
        if (r < 0)
                return r;
        assert(first <= file->n_blocks);

        *ret = first_block(image, file);
        if (first >= stride) {
                _cleanup_(cached_buffer_releasep) CachedBuffer *index = NULL;

                /* If the image is changed while it is open, one reference can come with two block counts.
                 * With the count in the key, an index is never read with another stride than it was made
                 * with. */
                r = buffer_cache_get(&image->block_indexes, (LruKey){ file->reference, file->n_blocks },
                                     fill_index, &(IndexedFile){ image, file }, &index, error);
                if (r < 0)
                        return r;
                *ret = ((const BlockCursor *) index->bytes)[first / stride];
        }
        return skip_blocks(image, ret, first % stride, error);
}

int image_fragment(Image *image, uint32_t index, ImageBlock *ret, Error *error) {
        uint8_t bytes[RECORD_SIZE_MAX];
        int r;

        r = metadata_read_record(image, TABLE_FRAGMENTS, index, bytes, error);
        if (r < 0)
                return r;

        FragmentEntry entry = decode_fragment(&image->info.dialect, bytes);
        ImageBlock block = { .start = entry.start, .word = entry.word };
        r = check_block(image, &block, error);
        if (r < 0)
                return error_prefix(error, r, "fragment %" PRIu32, index);

        *ret = block;
        return 0;
}

uint32_t image_tail_size(const Image *image, const ImageInode *file) {
        return file->fragment == NO_FRAGMENT ? 0 : file->size & (image->info.super.block_size - 1);
}

int image_check_tail(const Image *image, const ImageInode *file, size_t fragment_size, Error *error) {
        if ((uint64_t) file->fragment_offset + image_tail_size(image, file) > fragment_size)
                return error_damaged(error, "the file's tail runs past the end of its fragment block");
        return 0;
}

int image_check_expanded(const ImageBlock *block, int result, Error *error) {
        if (result == -ENOMEM)
                return error_oom(error);
        if (result <= 0)
                return error_damaged(error,
                                     "the block at byte %" PRIu64 " is damaged: it does not decompress",
                                     block->start);
        if (block->size != 0 && (uint32_t) result != block->size)
                return error_damaged(error,
                                     "the block at byte %" PRIu64
                                     " is damaged: it expands to %d bytes instead of %" PRIu32,
                                     block->start, result, block->size);
        return result;
}

int image_expand(const Image *image,
                 Decoder *decoder,
                 const ImageBlock *block,
                 const void *stored,
                 void *output,
                 Error *error) {
        size_t size = WORD_SIZE(block->word), capacity = block->size ?: image->info.super.block_size;

        if (block->word == 0) {
                memset(output, 0, block->size);
                return block->size;
        }
        if (block->word & WORD_UNCOMPRESSED) {
                memcpy(output, stored, size);
                return size;
        }
        return image_check_expanded(block, decoder_expand(decoder, stored, size, output, capacity), error);
}

int64_t
image_seek(Image *image, const ImageInode *file, uint64_t offset, uint64_t end, bool to_hole, Error *error) {
        uint64_t block_size = image_info(image)->super.block_size,
                 index = MIN(offset / block_size, file->n_blocks);
        ImageBlock blocks[64];
        BlockCursor cursor;

        int n = image_blocks_begin(image, file, index, &cursor, error);
        while (n >= 0 && index * block_size < end &&
               (n = image_blocks_next(image, &cursor, blocks, ELEMENTSOF(blocks), error)) > 0)
                for (int i = 0; i < n; i++, index++)
                        if ((blocks[i].word == 0) == to_hole)
                                return CLAMP(index * block_size, offset, end);
        if (n < 0)
                return n;

        /* What follows the blocks is a tail, and so data. */
        return to_hole ? end : CLAMP(index * block_size, offset, end);
}
