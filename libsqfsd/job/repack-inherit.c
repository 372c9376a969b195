/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes from an old image the settings that a repack's options leave open. */

#include <string.h>

#include "image/walk.h"
#include "job/repack.h"

#define FILE_SAMPLES 256
#define FRAGMENT_SAMPLES 64U

/* An xz or lzma image does not record all of its codec's settings, but each block's header shows those that
 * made it. These are the first bytes of some blocks. */
typedef struct Samples {
        uint8_t bytes[FILE_SAMPLES + FRAGMENT_SAMPLES][CODEC_SAMPLE_SIZE];
        struct iovec items[FILE_SAMPLES + FRAGMENT_SAMPLES];
        size_t n;
} Samples;

static int sample_block(Image *image, const ImageBlock *block, Samples *samples, Error *error) {
        size_t size = MIN(block->word, CODEC_SAMPLE_SIZE);

        if (block->word == 0 || (block->word & WORD_UNCOMPRESSED))
                return 0;

        samples->items[samples->n] = (struct iovec){ samples->bytes[samples->n], size };
        return image_read_stored(image, block->start, samples->bytes[samples->n++], size, error);
}

/* Takes the block a third of the way in. In a program that is likely to be code, and so to show a BCJ
 * filter. */
static int sample_file(Image *image, const ImageInode *file, Samples *samples, Error *error) {
        BlockCursor cursor;
        ImageBlock block;
        int r;

        r = image_blocks_begin(image, file, file->n_blocks / 3, &cursor, error);
        if (r >= 0)
                r = image_blocks_next(image, &cursor, &block, 1, error);
        return r > 0 ? sample_block(image, &block, samples, error) : r;
}

static int take_samples(Image *image, Samples *samples, Error *error) {
        uint64_t n_fragments = image_info(image)->super.n_fragments, n = MIN(n_fragments, FRAGMENT_SAMPLES);
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;
        ImageBlock block;
        int r;

        r = image_walk_new(image, image_root(image), "", &walk, error);
        while (r >= 0 && samples->n < FILE_SAMPLES && (r = image_walk_next(walk, &entry, error)) > 0)
                if (entry->inode.type == INODE_FILE && entry->inode.n_blocks > 0)
                        r = sample_file(image, &entry->inode, samples, error);

        for (uint64_t i = 0; r >= 0 && i < n; i++) {
                r = image_fragment(image, i * n_fragments / n, &block, error);
                if (r >= 0)
                        r = sample_block(image, &block, samples, error);
        }
        return r;
}

/* Takes from the image what the options leave open. */
static int inherit_codec(const Options *options, Image *image, CodecSettings *codec, Error *error) {
        const ImageInfo *info = image_info(image);
        Samples samples = {};

        if (info->codec == CODEC_XZ || info->codec == CODEC_LZMA) {
                int r = take_samples(image, &samples, error);
                if (r < 0)
                        return r;
        }

        struct iovec block = { (void *) info->options, info->options_size };
        CodecSettings own = codec_settings_from_image(info->codec, info->super.block_size, block,
                                                      samples.items, samples.n);

        if (codec->block_size != own.block_size) {
                own.block_size = codec->block_size;
                own.dictionary_size = 0;
        }
        if (options->preset || options->level != OPTION_UNSET) {
                own.preset = codec->preset;
                own.level = codec->level;
                own.extreme = false;
        }
        if (options->bcj)
                own.bcj = codec->bcj;

        *codec = own;
        return 0;
}

/* `chosen` has the flags that a pack would take from the options alone. */
static uint16_t inherit_flags(const Options *options, const Superblock *super, uint16_t chosen) {
        const uint16_t if_both = SUPER_TAIL_PACKING | SUPER_DEDUPLICATED;
        uint16_t if_either = SUPER_NO_FRAGMENTS;

        if (!options->compressor)
                if_either |= SUPER_ALL_UNCOMPRESSED;
        if (super->export_table != NO_TABLE)
                chosen |= SUPER_EXPORTABLE;
        if (super->xattr_table == NO_TABLE)
                if_either |= SUPER_NO_XATTRS;
        return (chosen & (super->flags | ~if_both)) | (super->flags & if_either);
}

int repack_inherit_settings(const Options *given, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;
        int r;

        settings->flags = inherit_flags(given, &info->super, settings->flags);
        if (given->compressor || image_may_be_framed(info))
                return 0;

        r = inherit_codec(given, plan->image, &settings->codec, error);
        if (r < 0)
                return error_prefix(error, r, "%s", plan->name);

        if (plan->method == REPACK_REUSE) {
                memcpy(settings->codec_options, info->options, info->options_size);
                settings->codec_options_size = info->options_size;
        } else
                settings->codec_options_size =
                        codec_write_options(&settings->codec, settings->codec_options);
        return codec_check_settings(&settings->codec, error);
}
