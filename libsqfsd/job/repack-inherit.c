/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes from an old image the settings that a repack's options leave open. */

#include <string.h>

#include "codec/settings.h"
#include "job/repack.h"

/* A dictionary as large as the block follows the block size. A smaller one was chosen, and stays. */
static void change_block_size(CodecSettings *codec, uint32_t block_size) {
        codec->block_size = block_size;
        if (codec->dictionary_size >= largest_input(codec))
                codec->dictionary_size = 0;
}

/* Naming the image's own compressor resets only the effort, which no reader depends on. */
static void inherit_codec(const Options *options, CodecSettings own, CodecSettings *codec) {
        change_block_size(&own, codec->block_size);
        if (options->compressor || options->preset || options->level != OPTION_UNSET) {
                own.preset = codec->preset;
                own.level = codec->level;
                own.extreme = false;
        }
        if (options->bcj)
                own.bcj = codec->bcj;

        *codec = own;
}

static void inherit_options_block(const ImageInfo *info, RepackMethod method, PackSettings *settings) {
        CodecOptions options;

        memcpy(settings->codec_options, info->options, info->options_size);
        settings->codec_options_size = info->options_size;
        if (method == REPACK_REUSE)
                return;

        /* A kernel that is patched for OpenWrt's layout refuses the standard one, and the other way round.
         */
        if (codec_has_lzma_streams(info->codec) && info->options_size > 0 &&
            codec_parse_options(info->codec, info->options, info->options_size, &options, NULL) >= 0)
                codec_update_options(&settings->codec, settings->codec_options, info->options_size);
        else
                settings->codec_options_size =
                        codec_write_options(&settings->codec, settings->codec_options);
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
        if (settings->codec.id != info->codec || image_may_be_framed(info))
                return 0;

        if (codec_has_lzma_streams(info->codec)) {
                r = image_survey(plan->image, &plan->survey, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", plan->name);
                plan->has_survey = true;
        }

        inherit_codec(given, image_codec_settings(plan->image, &plan->survey), &settings->codec);
        inherit_options_block(info, plan->method, settings);
        return codec_check_settings(&settings->codec, error);
}
