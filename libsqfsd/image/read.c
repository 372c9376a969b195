/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a file's content on the caller's thread. */

#include <string.h>

#include "image/internal.h"

#define BLOCKS_PER_STEP 16

/* Returns the expanded size. */
static int load_compressed(Image *image, const ImageBlock *block, void *output, Error *error) {
        size_t size = WORD_SIZE(block->word);
        _cleanup_free_ void *stored = malloc(size);
        int r;

        if (!stored)
                return error_oom(error);

        r = image_read_stored(image, block->start, stored, size, error);
        if (r < 0)
                return r;

        r = image_decompress(image, stored, size, output, block->size ?: image->info.super.block_size);
        return image_check_expanded(block, r, error);
}

typedef struct BlockRequest {
        Image *image;
        const ImageBlock *block;
} BlockRequest;

static int fill_block(const void *context, CachedBuffer *cached, Error *error) {
        const BlockRequest *request = context;
        int r;

        r = load_compressed(request->image, request->block, cached->bytes, error);
        if (r < 0)
                return r;

        cached->size = r;
        return 0;
}

/* The expected size is part of the key: a vendor's LZMA stream may not say where it ends, so what it expands
 * to depends on that size. */
static int get_cached(Image *image, const ImageBlock *block, CachedBuffer **ret, Error *error) {
        LruKey key = { block->start, (uint64_t) block->size << 32 | block->word };

        return buffer_cache_get(&image->blocks, key, fill_block, &(BlockRequest){ image, block }, ret,
                                error);
}

static int
read_block(Image *image, const ImageBlock *block, size_t offset, void *buffer, size_t size, Error *error) {
        _cleanup_(cached_buffer_releasep) CachedBuffer *cached = NULL;
        int r;

        if (block->word == 0) {
                memset(buffer, 0, size);
                return 0;
        }
        if (block->word & WORD_UNCOMPRESSED)
                return image_read_stored(image, block->start + offset, buffer, size, error);

        /* A block that is read whole is unlikely to be read again, so it bypasses the cache. */
        if (size == block->size && !image->caches_whole_blocks)
                return load_compressed(image, block, buffer, error);

        r = get_cached(image, block, &cached, error);
        if (r >= 0)
                memcpy(buffer, cached->bytes + offset, size);
        return r;
}

static int read_blocks(
        Image *image, const ImageInode *file, uint64_t offset, uint8_t *buffer, size_t size, Error *error) {
        uint32_t block_size = image->info.super.block_size;
        size_t within = offset % block_size;
        BlockCursor cursor;
        int r;

        r = image_blocks_begin(image, file, offset / block_size, &cursor, error);
        while (r >= 0 && size > 0) {
                ImageBlock blocks[BLOCKS_PER_STEP];
                int n = image_blocks_next(image, &cursor, blocks,
                                          MIN(DIV_ROUND_UP(within + size, block_size), BLOCKS_PER_STEP),
                                          error);
                if (n < 0)
                        return n;
                if (n == 0 || within >= blocks[0].size)
                        return error_damaged(error, "the image changed while it was being read");

                for (int i = 0; i < n && r >= 0; i++, within = 0) {
                        size_t part = MIN(size, blocks[i].size - within);

                        r = read_block(image, &blocks[i], within, buffer, part, error);
                        buffer += part;
                        size -= part;
                }
        }
        return r;
}

static int
read_tail(Image *image, const ImageInode *file, size_t offset, void *buffer, size_t size, Error *error) {
        _cleanup_(cached_buffer_releasep) CachedBuffer *cached = NULL;
        ImageBlock block;
        int r;

        r = image_fragment(image, file->fragment, &block, error);
        if (r < 0)
                return r;

        offset += file->fragment_offset;
        if (block.word & WORD_UNCOMPRESSED)
                return image_check_tail(image, file, WORD_SIZE(block.word), error)
                               ?: image_read_stored(image, block.start + offset, buffer, size, error);

        r = get_cached(image, &block, &cached, error);
        if (r >= 0)
                r = image_check_tail(image, file, cached->size, error);
        if (r >= 0)
                memcpy(buffer, cached->bytes + offset, size);
        return r;
}

int64_t
image_read(Image *image, const ImageInode *file, uint64_t offset, void *buffer, size_t size, Error *error) {
        int r;

        r = image_require_file(file, error);
        if (r < 0 || offset >= file->size)
                return r;

        uint64_t tail_start = file->size - image_tail_size(image, file);
        size = MIN(size, file->size - offset);

        size_t in_blocks = offset < tail_start ? MIN(size, tail_start - offset) : 0;
        if (in_blocks > 0)
                r = read_blocks(image, file, offset, buffer, in_blocks, error);
        if (r >= 0 && size > in_blocks)
                r = read_tail(image, file, offset + in_blocks - tail_start, (uint8_t *) buffer + in_blocks,
                              size - in_blocks, error);
        return r < 0 ? r : (int64_t) size;
}

void image_cache_whole_blocks(Image *image) {
        image->caches_whole_blocks = true;
}
