/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "image/compare.h"

static int blame(const ComparedFile *file, int code, Error *error) {
        return error_prefix(error, code, "%s: /%s", file->image_name, file->entry->path);
}

static int compare_range(const ComparedFile files[2], uint64_t offset, uint64_t end, Error *error) {
        for (size_t size; offset < end; offset += size) {
                size = MIN(end - offset, BLOCK_SIZE_MAX);

                for (const ComparedFile *file = files; file < files + 2; file++) {
                        int64_t n = image_read(file->image, &file->entry->inode, offset, file->buffer, size,
                                               error);
                        if (n < 0)
                                return blame(file, n, error);
                }
                if (memcmp(files[0].buffer, files[1].buffer, size) != 0)
                        return 1;
        }
        return 0;
}

/* Returns 1 if the next blocks of the two files are stored as the same bytes, which spares expanding them.
 */
static int next_blocks_match(const ComparedFile files[2], BlockCursor cursors[2], Error *error) {
        const ImageInfo *a = image_info(files[0].image), *b = image_info(files[1].image);
        ImageBlock blocks[2] = {};

        for (int i = 0; i < 2; i++) {
                int r = image_blocks_next(files[i].image, &cursors[i], &blocks[i], 1, error);
                if (r < 0)
                        return blame(&files[i], r, error);
        }
        if (blocks[0].word == 0 && blocks[1].word == 0)
                return 1;
        if (blocks[0].word != blocks[1].word || a->codec != b->codec || a->vendor_lzma || b->vendor_lzma)
                return 0;

        size_t size = WORD_SIZE(blocks[0].word);
        for (int i = 0; i < 2; i++) {
                int r = image_read_stored(files[i].image, blocks[i].start, files[i].buffer, size, error);
                if (r < 0)
                        return blame(&files[i], r, error);
        }
        return memcmp(files[0].buffer, files[1].buffer, size) == 0;
}

int compare_content(const ComparedFile files[2], Error *error) {
        const ImageInode *a = &files[0].entry->inode, *b = &files[1].entry->inode;
        uint64_t block_size = image_info(files[0].image)->super.block_size, offset = 0;
        bool aligned = block_size == image_info(files[1].image)->super.block_size;
        uint64_t blocks_end = aligned ? MIN(a->n_blocks, b->n_blocks) * block_size : 0;
        BlockCursor cursors[2];

        if (a->size != b->size)
                return 1;

        for (int i = 0; i < 2 && blocks_end > 0; i++) {
                int r = image_blocks_begin(files[i].image, &files[i].entry->inode, 0, &cursors[i], error);
                if (r < 0)
                        return blame(&files[i], r, error);
        }

        for (; offset < blocks_end; offset += block_size) {
                int r = next_blocks_match(files, cursors, error);
                if (r > 0)
                        continue;
                if (r == 0)
                        r = compare_range(files, offset, MIN(offset + block_size, a->size), error);
                if (r != 0)
                        return r;
        }
        return compare_range(files, offset, a->size, error);
}
