/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "image/survey.h"
#include "base/bytes.h"
#include "image/internal.h"

static bool has_streams(const Image *image) {
        return codec_has_lzma_streams(image->info.codec) && !image->info.vendor_lzma;
}

static int survey_stream(
        Image *image, uint64_t start, size_t size, bool is_metadata, ImageSurvey *survey, Error *error) {
        uint8_t head[CODEC_SAMPLE_SIZE];

        size = MIN(size, sizeof(head));
        int r = image_read_stored(image, start, head, size, error);
        if (r >= 0)
                stream_evidence_add(&survey->streams, image->info.codec, is_metadata,
                                    (struct iovec){ head, size });
        return r;
}

static int survey_block(Image *image, const ImageBlock *block, ImageSurvey *survey, Error *error) {
        if (block->word == 0 || (block->word & WORD_UNCOMPRESSED))
                return 0;
        return survey_stream(image, block->start, block->word, false, survey, error);
}

static int survey_file(Image *image, const ImageInode *file, ImageSurvey *survey, Error *error) {
        uint32_t block_size = image->info.super.block_size;
        bool in_fragment = image_tail_size(image, file) > 0;
        BlockCursor cursor;
        ImageBlock block;

        if (file->size % block_size != 0 && file->size < block_size)
                survey->small_files_in_blocks |= !in_fragment;
        else if (file->size % block_size != 0)
                *(in_fragment ? &survey->tails_in_fragments : &survey->tails_in_blocks) = true;
        if (!has_streams(image) || file->n_blocks == 0)
                return 0;

        int r = image_blocks_begin(image, file, 0, &cursor, error);
        while (r >= 0 && (r = image_blocks_next(image, &cursor, &block, 1, error)) > 0)
                r = survey_block(image, &block, survey, error);
        return r;
}

/* In the table's order, which needs no directory and meets a hard link once. */
static int survey_files(Image *image, ImageSurvey *survey, Error *error) {
        ImageInode inode;

        int r = image_inode(image, 0, &inode, error) ?: 1;
        while (r > 0) {
                r = inode.type == INODE_FILE ? survey_file(image, &inode, survey, error) : 0;
                if (r >= 0)
                        r = image_inode_after(image, &inode, &inode, error);
        }
        return r;
}

static int survey_fragments(Image *image, ImageSurvey *survey, Error *error) {
        ImageBlock block;
        int r = 0;

        for (uint32_t i = 0; r >= 0 && i < image->info.super.n_fragments; i++)
                r = image_fragment(image, i, &block, error) ?: survey_block(image, &block, survey, error);
        return r;
}

static int survey_table(Image *image, const ImageTable *table, ImageSurvey *survey, Error *error) {
        uint8_t header[2];

        for (uint64_t position = table->start; position < table->end;) {
                int r = image_read_stored(image, position, header, sizeof(header), error);
                if (r < 0)
                        return r;

                size_t size = peek_le16(header) & ~METADATA_UNCOMPRESSED;
                position += sizeof(header);
                if (size == 0)
                        return 0;
                if (!(peek_le16(header) & METADATA_UNCOMPRESSED) &&
                    (r = survey_stream(image, position, size, true, survey, error)) < 0)
                        return r;
                position += size;
        }
        return 0;
}

static int survey_image(Image *image, ImageSurvey *survey, Error *error) {
        int r = 0;

        if (has_streams(image))
                r = survey_fragments(image, survey, error);

        /* Big-endian variants do not agree on the headers of metadata blocks. */
        if (has_streams(image) && !image->info.dialect.big_endian)
                for (size_t i = 0; r >= 0 && i < ELEMENTSOF(image->tables); i++)
                        r = survey_table(image, &image->tables[i], survey, error);

        return r < 0 ? r : survey_files(image, survey, error);
}

int image_survey(Image *image, ImageSurvey *ret, Error *error) {
        _cleanup_error_ Error failure = SQFSD_ERROR_NULL;

        *ret = (ImageSurvey){};
        int r = survey_image(image, ret, &failure);
        return r < 0 && r != -EBADMSG ? error_move(error, &failure) : 0;
}

CodecSettings image_codec_settings(const Image *image, const ImageSurvey *survey) {
        const ImageInfo *info = &image->info;

        return codec_settings_from_image(info->codec, info->super.block_size,
                                         (struct iovec){ (void *) info->options, info->options_size },
                                         &survey->streams);
}
