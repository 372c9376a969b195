/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses how a repack makes its image, and with which settings: those given, and else the old image's. */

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

static bool is_current_format(const ImageInfo *info) {
        return dialect_is_standard(&info->dialect) && !info->vendor_lzma;
}

static int choose_settings(const Options *given, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;
        Options options = *given;
        int r;

        /* Linux cannot read legacy LZMA, so an old format that is converted gets xz. */
        if (!options.compressor)
                options.compressor = (char *) codec_name(
                        !is_current_format(info) && info->codec == CODEC_LZMA ? CODEC_XZ : info->codec);
        if (options.block_size == OPTION_UNSET)
                options.block_size = MAX(info->super.block_size, BLOCK_SIZE_MIN);
        options.no_pad = true;

        r = job_pack_settings(&options, settings, error);
        if (r < 0 || !is_current_format(info))
                return r;

        settings->flags = inherit_flags(given, &info->super, settings->flags);
        if (given->compressor)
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

/* $SOURCE_DATE_EPOCH is left out: a build's environment does not ask for an edit. */
static bool changes_tree(const Options *options) {
        return options->put.n > 0 || options->remove.n > 0 || options->overlay.n > 0 ||
               options->manifest.n > 0 || options->selinux.n > 0 || options->prefix || options->all_root ||
               options->owner_uid != OPTION_UNSET || options->owner_gid != OPTION_UNSET ||
               options->mtime != OPTION_UNSET || options->no_xattrs || options->xattrs_exclude.n > 0;
}

static bool changes_encoding(const Options *options) {
        return options->preset || options->level != OPTION_UNSET || options->bcj || options->no_fragments ||
               options->no_tail_packing || options->no_dedup;
}

static RepackMethod choose_method(const Options *options) {
        if (options->compressor || options->block_size != OPTION_UNSET)
                return REPACK_RECOMPRESS;
        if (changes_tree(options))
                return REPACK_REUSE;

        /* No files are added, so options for the encoding can only be meant for the existing ones. */
        if (changes_encoding(options))
                return REPACK_RECOMPRESS;
        return options->exportable ? REPACK_REUSE : REPACK_COPY;
}

int repack_plan(const JobRun *run, Image *image, const char *name, RepackPlan *ret, Error *error) {
        const ImageInfo *info = image_info(image);
        RepackPlan plan = { .image = image, .name = name, .method = choose_method(run->options) };

        if (!is_current_format(info) && run->options->image_only) {
                plan.method = REPACK_RECOMPRESS;
                report_note(
                        run->report, "converted",
                        "the image is converted to standard SquashFS 4.0, which the kernel that it was made for will not mount",
                        name);
        } else if (!is_current_format(info) && plan.method != REPACK_COPY)
                return error_set(
                        error, -EOPNOTSUPP,
                        "%s: this is an old or a vendor's form of SquashFS %u.%u, which can be read but not written; "
                        "--image-only converts it to standard 4.0",
                        name, info->dialect.major, info->dialect.minor);

        if (plan.method != REPACK_COPY) {
                int r = choose_settings(run->options, &plan, error);
                if (r < 0)
                        return r;
        }

        *ret = plan;
        return 0;
}
