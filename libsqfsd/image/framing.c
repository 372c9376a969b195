/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds out how a vendor's image frames its blocks, so that new ones can look the same. Some writers choose
 * between zlib and LZMA for each block, and some declare a dictionary that fits the block. So several blocks
 * are tried, and LZMA with the largest dictionary wins. */

#include "image/internal.h"
#include "image/walk.h"

#define SAMPLES_MAX 32
#define LZMA_SAMPLES_MAX 4 /* they are slower to expand, and say more */

typedef struct FramingSurvey {
        Image *image;
        uint8_t *buffer; /* for a block as stored, and then as expanded */
        size_t capacity; /* of each half */
        unsigned n_samples, n_lzma_samples;
        BlockFraming best;
} FramingSurvey;

static bool wants_more(const FramingSurvey *survey) {
        return survey->n_samples < SAMPLES_MAX && survey->n_lzma_samples < LZMA_SAMPLES_MAX;
}

static int sample_block(FramingSurvey *survey, const ImageBlock *block, Error *error) {
        BlockFraming framing;
        int r;

        if (block->word == 0 || block->word > survey->capacity)
                return 0; /* a hole, or raw */

        r = image_read_stored(survey->image, block->start, survey->buffer, block->word, error);
        if (r < 0)
                return r;
        r = codec_identify_framing(survey->buffer, block->word, survey->buffer + survey->capacity,
                                   block->size ?: survey->capacity, &framing);
        if (r == -ENOMEM)
                return error_oom(error);

        /* A damaged block may be the very one that the edit removes. */
        survey->n_samples++;
        if (r < 0)
                return 0;

        survey->n_lzma_samples += framing.kind == FRAMING_LZMA;
        if (framing.kind > survey->best.kind || framing.dictionary_size > survey->best.dictionary_size)
                survey->best = framing;
        return 0;
}

static int sample_table(FramingSurvey *survey, TableKind kind, Error *error) {
        const ImageTable *table = &survey->image->tables[kind];
        size_t header_size = metadata_header_size(survey->image);
        uint8_t bytes[2];
        int r = 0;

        for (uint64_t at = table->start; r >= 0 && at + header_size < table->end && wants_more(survey);) {
                r = image_read_stored(survey->image, at, bytes, sizeof(bytes), error);
                if (r < 0)
                        return r;

                unsigned header = image_metadata_header(survey->image, bytes);
                if (!(header & METADATA_UNCOMPRESSED))
                        r = sample_block(survey, &(ImageBlock){ at + header_size, header, METADATA_SIZE },
                                         error);
                at += header_size + (header & ~METADATA_UNCOMPRESSED);
        }
        return r;
}

static int sample_file(FramingSurvey *survey, const ImageInode *file, Error *error) {
        ImageBlock blocks[SAMPLES_MAX];
        BlockCursor cursor;

        int r = image_blocks_begin(survey->image, file, 0, &cursor, error);
        if (r >= 0)
                r = image_blocks_next(survey->image, &cursor, blocks, ELEMENTSOF(blocks), error);
        for (int i = 0, n = r; r >= 0 && i < n && wants_more(survey); i++)
                r = sample_block(survey, &blocks[i], error);
        return r;
}

static int sample_data(FramingSurvey *survey, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        Image *image = survey->image;
        const WalkEntry *entry;
        ImageBlock block;

        int r = image_walk_new(image, image_root(image), "", &walk, error);
        while (r >= 0 && wants_more(survey) && (r = image_walk_next(walk, &entry, error)) > 0)
                if (entry->inode.type == INODE_FILE && entry->inode.n_blocks > 0)
                        r = sample_file(survey, &entry->inode, error);

        for (uint32_t i = 0; r >= 0 && i < image->info.super.n_fragments && wants_more(survey); i++) {
                r = image_fragment(image, i, &block, error);
                if (r >= 0)
                        r = sample_block(survey, &block, error);
        }
        return r;
}

int image_find_framing(Image *image, BlockFraming *ret_data, BlockFraming *ret_metadata, Error *error) {
        size_t capacity = MAX(image->info.super.block_size, METADATA_SIZE);
        _cleanup_free_ uint8_t *buffer = malloc(2 * capacity);
        FramingSurvey data = { image, buffer, capacity }, metadata = data;

        if (!buffer)
                return error_oom(error);

        int r = sample_data(&data, error);
        if (r >= 0)
                r = sample_table(&metadata, TABLE_INODES, error);
        if (r >= 0)
                r = sample_table(&metadata, TABLE_DIRECTORIES, error);
        if (r < 0)
                return r;

        *ret_data = data.best.kind != FRAMING_NONE ? data.best : metadata.best;
        *ret_metadata = metadata.best.kind != FRAMING_NONE ? metadata.best : data.best;
        return 0;
}
