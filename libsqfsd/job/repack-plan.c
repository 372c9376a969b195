/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses how a repack makes its image, and with which settings: those given, and else the old image's. */

#include "job/repack.h"

static bool converts(const Options *options, const ImageInfo *info) {
        return options->image_only && !image_is_current_format(info);
}

static int choose_settings(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        const Options *given = run->options;
        PackSettings *settings = &plan->settings;
        Options options = *given;
        int r;

        /* Linux cannot read legacy LZMA, so an old format that is converted gets xz. */
        if (!options.compressor)
                options.compressor = (char *) codec_name(
                        converts(given, info) && info->codec == CODEC_LZMA ? CODEC_XZ : info->codec);
        if (options.block_size == OPTION_UNSET)
                options.block_size = MAX(info->super.block_size, BLOCK_SIZE_MIN);
        options.no_pad = true;

        r = job_pack_settings(&options, settings, error);
        if (r < 0 || converts(given, info))
                return r;

        settings->size_as_mtime =
                info->super.mtime == info->super.bytes_used && given->image_time == OPTION_UNSET;
        r = repack_inherit_settings(given, plan, error);
        return r < 0 || image_is_current_format(info) ? r : repack_keep_dialect(run, plan, error);
}

/* $SOURCE_DATE_EPOCH is left out: a build's environment does not ask for an edit. */
static bool changes_tree(const Options *options) {
        return options->put.n > 0 || options->remove.n > 0 || options->overlay.n > 0 ||
               options->layer.n > 0 || options->manifest.n > 0 || options->selinux.n > 0 ||
               options->prefix || options->all_root || options->owner_uid != OPTION_UNSET ||
               options->owner_gid != OPTION_UNSET || options->mtime != OPTION_UNSET || options->no_xattrs ||
               options->xattrs_exclude.n > 0 || options->xattrs_exclude_regex ||
               options->xattrs_include_regex || options->xattrs_add.n > 0 || options->file_mode ||
               options->directory_mode || options->id_offset > 0 || options->staged_changes.n > 0 ||
               options->check_edit;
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

        if (converts(run->options, info)) {
                plan.method = REPACK_RECOMPRESS;
                report_note(
                        run->report, "converted",
                        "the image is converted to standard SquashFS 4.0, which the kernel that it was made for will not mount",
                        name);
        } else if (info->dialect.major < 3 && plan.method != REPACK_COPY)
                return error_set(error, -EOPNOTSUPP,
                                 "%s: sqfsd reads SquashFS %u.%u, but writes only versions 3 and 4; "
                                 "--image-only converts it to standard 4.0",
                                 name, info->dialect.major, info->dialect.minor);

        /* Version 3 allowed smaller blocks than the packer writes. */
        if (plan.method == REPACK_REUSE && info->super.block_size < BLOCK_SIZE_MIN) {
                plan.method = REPACK_RECOMPRESS;
                report_note(run->report, "other-format",
                            "blocks below 4K cannot be written, so the new image has blocks of 4K", name);
        }

        if (plan.method != REPACK_COPY) {
                int r = choose_settings(run, &plan, error);
                if (r < 0)
                        return r;
        }

        *ret = plan;
        return 0;
}
