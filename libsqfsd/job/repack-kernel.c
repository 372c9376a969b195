/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Keeps a new image readable by the device that the old one was made for.
 *
 * A device's kernel and boot loader are built with what their image needs and often no more: one compressor,
 * one BCJ filter, one layout of the options block, fixed lc, lp and pb, perhaps no fragments. The original
 * image is the only evidence of what they have. So the new image uses nothing that the original does not,
 * unless the user asks for it, which gives a warning.
 *
 * An edit or a recompression starts from the original's settings (repack-inherit.c), and here loses what
 * freedom those leave. A replacement image was made with a packer's defaults, which nobody chose. If it goes
 * beyond the evidence, it is compressed again with the settings that the original would get. */

#include <stdio.h>
#include <string.h>

#include "codec/bcj.h"
#include "codec/settings.h"
#include "job/repack.h"

typedef struct SurveyedImage {
        Image *image;
        const ImageInfo *info;
        ImageSurvey survey;
        CodecSettings codec;
        BlockFraming data_framing, metadata_framing; /* of legacy lzma, and of what may hide it */
} SurveyedImage;

static int
survey_once(Image *image, const char *name, const RepackPlan *plan, SurveyedImage *ret, Error *error) {
        *ret = (SurveyedImage){ .image = image, .info = image_info(image), .survey = plan->survey };

        int r = image == plan->image && plan->has_survey ? 0 : image_survey(image, &ret->survey, error);
        if (r >= 0 && (ret->info->codec == CODEC_LZMA || image_may_be_framed(ret->info)))
                r = image_find_framing(image, &ret->data_framing, &ret->metadata_framing, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        ret->codec = image_codec_settings(image, &ret->survey);
        return 0;
}

static CodecOptions parse_options(const ImageInfo *info) {
        CodecOptions options = CODEC_OPTIONS_NONE(info->codec);

        (void) codec_parse_options(info->codec, info->options, info->options_size, &options, NULL);
        return options;
}

/* An image without a wrapper may have been cut out of one. --image-only converts an old format. */
static bool is_for_device(const Options *options, const ImageInfo *info, const Wrapper *wrapper) {
        if (!image_is_current_format(info))
                return !options->image_only;
        return (wrapper && wrapper_kind(wrapper, 0)) || parse_options(info).openwrt;
}

/* The flags count only where no file shows what the writer did. */
static bool may_use_fragments(const SurveyedImage *original) {
        return original->info->super.n_fragments > 0 ||
               !(original->survey.small_files_in_blocks || original->info->super.flags & SUPER_NO_FRAGMENTS);
}

/* U-Boot before 2021.07 cannot read a file that has both blocks and a fragment. */
static bool may_pack_tails(const SurveyedImage *original) {
        return original->survey.tails_in_fragments ||
               (!original->survey.tails_in_blocks && original->info->super.flags & SUPER_TAIL_PACKING);
}

/* How far back a match may reach, and so what the decoder must have room for. 0 if the codec fixes it. */
static uint32_t dictionary_size(const CodecSettings *codec) {
        if (codec->id == CODEC_GZIP)
                return 1U << (codec->window_bits ?: GZIP_WINDOW_BITS_MAX);
        if (codec_has_lzma_streams(codec->id) || codec->id == CODEC_ZSTD)
                return MAX(codec->dictionary_size ?: codec->block_size, METADATA_SIZE);
        return 0;
}

static bool is_same_dialect(const ImageInfo *a, const ImageInfo *b) {
        return a->dialect.major == b->dialect.major && a->dialect.minor == b->dialect.minor &&
               strcmp(a->dialect.magic, b->dialect.magic) == 0 && a->vendor_lzma == b->vendor_lzma;
}

static bool suits_framing(const BlockFraming *old, const BlockFraming *new) {
        if (new->kind != FRAMING_LZMA)
                return new->kind == FRAMING_NONE || new->kind == old->kind;

        return old->kind == FRAMING_LZMA && old->header_size == new->header_size &&
               old->has_length == new->has_length && old->has_end_marker == new->has_end_marker &&
               old->lc == new->lc && old->lp == new->lp && old->pb == new->pb;
}

static bool suits_options_layout(const ImageInfo *original, const ImageInfo *replacement) {
        CodecOptions old = parse_options(original), new = parse_options(replacement);

        /* Linux reads the block for these only, and for lz4, which has one layout. */
        if (!codec_has_lzma_streams(original->codec))
                return true;
        if (old.openwrt || new.openwrt)
                return old.openwrt == new.openwrt &&old.dictionary_last == new.dictionary_last;
        return replacement->options_size == 0 || replacement->options_size == original->options_size;
}

/* A block size that is not every packer's default was chosen, and is kept if the format allows. */
static uint32_t choose_block_size(const Options *options, const ImageInfo *old, const ImageInfo *new) {
        if (options->block_size != OPTION_UNSET)
                return options->block_size;
        if (new->super.block_size == BLOCK_SIZE_DEFAULT || old->dialect.major < 4)
                return MAX(old->super.block_size, BLOCK_SIZE_MIN);
        return MAX(new->super.block_size, BLOCK_SIZE_MIN);
}

/* What a replacement with the original's compressor has that the device may not read, or NULL. */
static const char *find_objection(const SurveyedImage *old, const SurveyedImage *new, uint32_t block_size) {
        CodecSettings allowed = old->codec;

        allowed.block_size = block_size;

        if (!is_same_dialect(old->info, new->info))
                return "version or vendor's form";
        if (!suits_framing(&old->data_framing, &new->data_framing) ||
            !suits_framing(&old->metadata_framing, &new->metadata_framing))
                return "kind of LZMA";
        if (!suits_options_layout(old->info, new->info))
                return "layout of the compressor options";
        if (!stream_evidence_covers_properties(&old->survey.streams, &new->survey.streams))
                return "lc, lp and pb";
        if (new->codec.bcj & ~old->codec.bcj)
                return "BCJ filters";
        if (dictionary_size(&new->codec) > dictionary_size(&allowed))
                return "dictionary size";
        if (new->info->super.n_fragments > 0 && !may_use_fragments(old))
                return "use of fragments";
        if (new->survey.tails_in_fragments && !may_pack_tails(old))
                return "tails in fragments";
        return NULL;
}

/* Plans to recompress the original, and then gives that plan the replacement's files. */
static int plan_as_original(const JobRun *run,
                            const SurveyedImage *original,
                            uint32_t block_size,
                            RepackPlan *plan,
                            Error *error) {
        Options options = *run->options;
        JobRun changed = *run;
        RepackPlan model;

        options.block_size = block_size;
        changed.options = &options;

        int r = repack_plan(&changed, original->image, run->request->input_name, &model, error);
        if (r < 0)
                return r;

        plan->method = model.method;
        plan->settings = model.settings;
        return 0;
}

static int
align_replacement(const JobRun *run, const SurveyedImage *original, RepackPlan *plan, Error *error) {
        uint32_t block_size = choose_block_size(run->options, original->info, image_info(plan->image));
        SurveyedImage replacement;
        char example[CODEC_TEXT_MAX];

        if (plan->method == REPACK_RECOMPRESS)
                return plan_as_original(run, original, block_size, plan, error);

        int r = survey_once(plan->image, plan->name, plan, &replacement, error);
        if (r < 0)
                return r;

        const char *objection = find_objection(original, &replacement, block_size);
        if (!objection) {
                /* A plan to copy has no settings of its own for note_requests() to judge. */
                if (plan->method == REPACK_COPY)
                        plan->settings.codec = replacement.codec;
                return 0;
        }

        (void) snprintf(example, sizeof(example), "it differs in its %s", objection);
        report_note(
                run->report, "recompressed",
                "the replacement image is compressed again with the old one's settings, which the device is known to read",
                example);
        return plan_as_original(run, original, block_size, plan, error);
}

static void restrict_fragments(const SurveyedImage *original, PackSettings *settings) {
        if (!may_use_fragments(original))
                settings->flags |= SUPER_NO_FRAGMENTS;
        if (!may_pack_tails(original))
                settings->flags &= ~SUPER_TAIL_PACKING;
}

static void restrict_codec(const SurveyedImage *original, RepackPlan *plan) {
        CodecSettings *codec = &plan->settings.codec;
        LzmaProperties properties = LZMA_PROPERTIES_STANDARD;

        if (original->info->options_size == 0 && plan->method == REPACK_RECOMPRESS)
                plan->settings.codec_options_size = 0;

        /* A decoder that stops at the stated length may object to input that it has not used. */
        if (original->data_framing.kind == FRAMING_LZMA && !codec_is_framed(codec))
                codec->no_end_marker = !original->data_framing.has_end_marker;

        /* Left to itself, our parser chooses these block by block. */
        if (codec_has_lzma_streams(codec->id) && codec->lc == CODEC_UNSET) {
                (void) stream_evidence_usual_properties(&original->survey.streams, &properties);
                codec->lc = properties.lc;
                codec->lp = properties.lp;
                codec->pb = properties.pb;
        }
}

/* Whatever is still beyond the evidence, the user has asked for. */
static void note_requests(const JobRun *run, const CodecSettings *old, const CodecSettings *new) {
        char example[CODEC_TEXT_MAX];

        for (Bcj filter = 0; filter < _BCJ_MAX; filter++)
                if (new->bcj & ~old->bcj & BCJ_BIT(filter))
                        report_note(run->report, "other-filter",
                                    "the old image does not use this BCJ filter, so the device may lack it",
                                    bcj_name(filter));

        if (dictionary_size(new) <= dictionary_size(old))
                return;

        (void) snprintf(example, sizeof(example), "%" PRIu32 " bytes in place of %" PRIu32,
                        dictionary_size(new), dictionary_size(old));
        report_note(
                run->report, "larger-dictionary",
                "the new image needs a larger dictionary than the old, for which the device may lack the memory",
                example);
}

static CodecId planned_codec(const RepackPlan *plan) {
        return plan->method == REPACK_COPY ? image_info(plan->image)->codec : plan->settings.codec.id;
}

static void note_other_codec(const JobRun *run, const SurveyedImage *original, const RepackPlan *plan) {
        const ImageInfo *old = original->info;

        /* The plan for an old or a vendor's form says so itself. */
        if (plan->image == original->image && !image_is_current_format(old))
                return;
        if ((planned_codec(plan) ?: CODEC_GZIP) != old->codec ||
            !is_same_dialect(old, image_info(plan->image)))
                report_note(
                        run->report, "other-format",
                        "the new image has another compressor or version than the old, which the device may not read",
                        run->request->input_name);
}

int repack_suit_kernel(
        const JobRun *run, Image *image, const Wrapper *wrapper, RepackPlan *plan, Error *error) {
        bool replaces = plan->image != image, same_codec = planned_codec(plan) == image_info(image)->codec;
        SurveyedImage original;
        int r;

        if (!is_for_device(run->options, image_info(image), wrapper) ||
            (!replaces && plan->method == REPACK_COPY))
                return 0;

        /* Version 2 cannot be written, so its replacement is taken as it is. */
        same_codec &= image_info(image)->dialect.major >= 3;

        r = survey_once(image, run->request->input_name, plan, &original, error);
        if (r >= 0 && replaces && same_codec)
                r = align_replacement(run, &original, plan, error);
        if (r < 0)
                return r;

        restrict_fragments(&original, &plan->settings);
        if (!same_codec) {
                note_other_codec(run, &original, plan);
                return 0;
        }

        restrict_codec(&original, plan);
        note_requests(run, &original.codec, &plan->settings.codec);
        return 0;
}
