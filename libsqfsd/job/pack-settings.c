/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a job's options into the settings that decide an image's bytes. */

#include <string.h>

#include "job/run.h"
#include "options/option-table.h"
#include "pack/pack.h"

/* The chosen words as bits, in the order of the option's choices. The table has those in the format's order.
 */
static unsigned choice_bits(const char *option, const char *words) {
        const char *choice = option_find(option)->choices;
        unsigned bits = 0;

        for (unsigned bit = 1; words && *choice; bit <<= 1) {
                size_t length = strcspn(choice, " ");

                for (const char *word = words; *word; word += strcspn(word, ","), word += *word == ',')
                        if (strcspn(word, ",") == length && memcmp(word, choice, length) == 0)
                                bits |= bit;
                choice += length + (choice[length] == ' ');
        }
        return bits;
}

static void tune_codec(const Options *options, CodecSettings *codec) {
        if (options->lc != OPTION_UNSET)
                codec->lc = options->lc;
        if (options->lp != OPTION_UNSET)
                codec->lp = options->lp;
        if (options->pb != OPTION_UNSET)
                codec->pb = options->pb;
        codec->dictionary_size = MAX(options->dictionary_size, 0);
        codec->window_bits = MAX(options->window_bits, 0);
        codec->lzo_algorithm = ffs(choice_bits("lzo-algorithm", options->lzo_algorithm));
        codec->strategies = choice_bits("strategies", options->strategies);
        if (codec->strategies == 1) /* the default alone */
                codec->strategies = 0;
        codec->record_all = options->record_options;
        codec->extreme = options->extreme;
        codec->inexact_level = options->inexact_level;
}

static int choose_codec(const Options *options, CodecSettings *ret, Error *error) {
        CodecSettings codec = CODEC_SETTINGS(CODEC_NONE, BLOCK_SIZE_DEFAULT);

        if (options->block_size != OPTION_UNSET)
                codec.block_size = options->block_size;
        if (options->level != OPTION_UNSET)
                codec.level = options->level;
        if (options->preset && strcmp(options->preset, "fast") == 0)
                codec.preset = PRESET_FAST;
        if (options->preset && strcmp(options->preset, "compat") == 0)
                codec.preset = PRESET_COMPAT;
        if (options->preset && strcmp(options->preset, "high") == 0)
                codec.preset = PRESET_HIGH;
        if (options->preset && strcmp(options->preset, "small") == 0)
                codec.preset = PRESET_SMALL;
        tune_codec(options, &codec);

        int r = codec_complete_settings(&codec, options->compressor ?: DEFAULT_COMPRESSOR, options->bcj,
                                        error);
        if (r >= 0)
                *ret = codec;
        return r;
}

static uint16_t uncompressed_flags(const char *parts) {
        return (strstr(parts, "inodes") ? SUPER_UNCOMPRESSED_INODES : 0) |
               (strstr(parts, "ids") ? SUPER_UNCOMPRESSED_IDS : 0) |
               (strstr(parts, "data") ? SUPER_UNCOMPRESSED_DATA : 0) |
               (strstr(parts, "fragments") ? SUPER_UNCOMPRESSED_FRAGMENTS : 0) |
               (strstr(parts, "xattrs") ? SUPER_UNCOMPRESSED_XATTRS : 0);
}

static uint16_t choose_flags(const Options *options, CodecId codec) {
        uint16_t flags = uncompressed_flags(options->uncompressed ?: "");

        if (options->no_fragments)
                flags |= SUPER_NO_FRAGMENTS;
        else if (!options->no_tail_packing)
                flags |= SUPER_TAIL_PACKING;
        if (!options->no_dedup)
                flags |= SUPER_DEDUPLICATED;
        if (options->exportable)
                flags |= SUPER_EXPORTABLE;
        if (options->no_xattrs)
                flags |= SUPER_NO_XATTRS;
        if (codec == CODEC_NONE)
                flags |= SUPER_ALL_UNCOMPRESSED;
        return flags;
}

int job_pack_settings(const Options *options, PackSettings *ret, Error *error) {
        PackSettings settings = { .dialect = DIALECT_STANDARD,
                                  .pad_to = options->no_pad       ? 0
                                            : options->pad_to > 0 ? options->pad_to
                                                                  : IMAGE_PADDING,
                                  .no_sparse = options->no_sparse,
                                  .statistics = options->statistics,
                                  .compat_layout = options->compat_layout,
                                  .mtime = -1 };

        int r = choose_codec(options, &settings.codec, error);
        if (r < 0)
                return r;

        settings.codec_options_size = codec_write_options(&settings.codec, settings.codec_options);
        settings.flags = choose_flags(options, settings.codec.id);
        if (options->image_time != OPTION_UNSET)
                settings.mtime = options->image_time;
        else if (options->mtime != OPTION_UNSET)
                settings.mtime = options->mtime;
        else if (options->source_date_epoch != OPTION_UNSET)
                settings.mtime = options->source_date_epoch;

        *ret = settings;
        return 0;
}
