/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the settings for an image that stays in an old or a vendor's form. The kernel that it was made for
 * mounts nothing else, so the version, the magic, the byte order, the compressor that the superblock names
 * and the framing of blocks are all kept. */

#include <string.h>

#include "job/repack.h"

static int check_block_size(const ImageInfo *info, const PackSettings *settings, Error *error) {
        uint32_t max = MAX(dialect_block_size_max(&info->dialect), info->super.block_size);

        if (settings->codec.block_size <= max)
                return 0;
        return error_set(error, -EINVAL,
                         "SquashFS %u.%u has blocks of at most %" PRIu32
                         "K; --image-only converts it to standard 4.0",
                         info->dialect.major, info->dialect.minor, max >> 10);
}

static void copy_options_block(const ImageInfo *info, PackSettings *settings) {
        memcpy(settings->codec_options, info->options, info->options_size);
        settings->codec_options_size = info->options_size;
}

/* For a compressor that the user chose, and that the image does not have. */
static int change_codec(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;
        CodecId codec = settings->codec.id;

        if (info->dialect.major < 4 && codec != CODEC_GZIP)
                return error_set(
                        error, -EINVAL,
                        "this image of SquashFS 3 cannot name %s as its compressor; --image-only converts it to standard 4.0",
                        codec_name(codec));
        if (info->dialect.big_endian && codec == CODEC_LZ4)
                return error_set(error, -EOPNOTSUPP,
                                 "lz4 needs compressor options, which have no known big-endian form");

        /* The other compressors can do without. */
        if (info->dialect.major < 4 || info->dialect.big_endian)
                settings->codec_options_size = 0;

        report_note(
                run->report, "other-format",
                "the new image has another compressor than the old, which the kernel that it was made for may lack",
                plan->name);
        return 0;
}

/* Where the superblock says gzip or lzma, only the blocks tell what the kernel can expand. */
static int keep_framing(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;
        CodecSettings *codec = &settings->codec;
        BlockFraming data, metadata;

        int r = image_find_framing(plan->image, &data, &metadata, error);
        if (r < 0)
                return r;

        bool has_lzma = data.kind == FRAMING_LZMA || metadata.kind == FRAMING_LZMA;
        CodecId held = has_lzma ? CODEC_LZMA : data.kind == FRAMING_ZLIB ? CODEC_GZIP : info->codec;
        if (run->options->compressor && codec->id != held)
                return change_codec(run, plan, error);

        settings->declared_codec = info->super.codec_id;
        copy_options_block(info, settings);

        if (data.kind == FRAMING_NONE && !run->options->compressor) {
                settings->flags |= SUPER_ALL_UNCOMPRESSED;
                report_note(
                        run->report, "stored-raw",
                        "no block of the image shows which compressor its kernel has, so new ones are not compressed",
                        plan->name);
        } else if (has_lzma || codec->id != held) {
                codec->data_framing = data;
                codec->metadata_framing = metadata;
        }
        return 0;
}

/* For the compressors that vendors left as they are. */
static int keep_codec(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;

        if (settings->codec.id != info->codec)
                return change_codec(run, plan, error);
        if (!info->dialect.big_endian)
                return 0;

        if (info->codec == CODEC_XZ && info->options_size > 0 &&
            settings->codec.block_size != info->super.block_size)
                return error_set(
                        error, -EOPNOTSUPP,
                        "the block size cannot change, as the compressor options have no known big-endian form");
        copy_options_block(info, settings);
        return 0;
}

static int choose_codec(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;

        /* Every kernel takes raw blocks, but not a superblock that names another compressor. */
        if (settings->codec.id == CODEC_NONE) {
                settings->declared_codec = info->super.codec_id;
                copy_options_block(info, settings);
                return 0;
        }
        return image_may_be_framed(info) ? keep_framing(run, plan, error) : keep_codec(run, plan, error);
}

int repack_keep_dialect(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;

        settings->dialect = info->dialect;
        if (info->dialect.major < 4)
                settings->flags |= info->super.flags & SUPER_CHECK_DATA;

        int r = check_block_size(info, settings, error);
        if (r >= 0)
                r = choose_codec(run, plan, error);
        return r < 0 ? error_prefix(error, r, "%s", plan->name) : 0;
}
