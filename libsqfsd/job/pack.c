/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "job/source.h"
#include "pack/pack.h"

static void tune_codec(const Options *options, CodecSettings *codec) {
        if (options->lc != OPTION_UNSET)
                codec->lc = options->lc;
        if (options->lp != OPTION_UNSET)
                codec->lp = options->lp;
        if (options->pb != OPTION_UNSET)
                codec->pb = options->pb;
        codec->dictionary_size = MAX(options->dictionary_size, 0);
        codec->window_bits = MAX(options->window_bits, 0);
        codec->extreme = options->extreme;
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
        PackSettings settings = { .pad = !options->no_pad,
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

Cache *job_open_cache(const JobRun *run, const CodecSettings *codec, const Output *output) {
        char fingerprint[ENCODER_FINGERPRINT_MAX];
        struct stat image;

        if (run->cache_fd < 0 || !encoder_is_slow(codec) || work_queue_is_serial(run->queue) ||
            fstat(output_file(output)->fd, &image) < 0 || encoder_fingerprint(codec, fingerprint) < 0)
                return NULL;

        CacheSettings settings = {
                .top_fd = run->cache_fd,
                .top_name = run->cache_name,
                .limit = run->options->cache_size,
                .fingerprint = fingerprint,
                .image_device = image.st_dev,
        };
        return cache_open(&settings, run->report);
}

/* A worker needs an encoder, and buffers for the block in hand. */
static unsigned affordable_workers(const CodecSettings *codec, uint64_t memory) {
        uint64_t least, best, each = encoder_memory(codec) + 3 * (uint64_t) codec->block_size;

        pack_memory_range(codec->block_size, 1, &least, &best);
        return CLAMP((memory - MIN(memory, least)) / each, 1, UINT_MAX);
}

PackContext
job_pack_context(const JobRun *run, const CodecSettings *codec, const IoFile *image, Cache *cache) {
        uint64_t memory = run->request->memory;

        work_queue_narrow(run->queue, affordable_workers(codec, memory));
        uint64_t encoders = work_queue_width(run->queue) * encoder_memory(codec);

        return (PackContext){
                .queue = run->queue,
                .image = image,
                .report = run->report,
                .cache = cache,
                .memory = memory - MIN(memory, encoders),
                .hash_bits = run->engine->hash_bits,
        };
}

static int build_image(const JobRun *run,
                       const PackSettings *settings,
                       const Output *output,
                       uint64_t *ret_size,
                       Error *error) {
        _cleanup_(cache_freep) Cache *cache = job_open_cache(run, &settings->codec, output);
        _cleanup_(tree_freep) Tree *tree = NULL;
        _cleanup_(source_freep) Source *source = NULL;
        _cleanup_(data_area_done) DataArea area;
        PackContext context = job_pack_context(run, &settings->codec, output_file(output), cache);

        data_area_init(&area, settings);
        if (tree_new(&tree) < 0)
                return error_oom(error);

        int r = job_source_open(run, output, &settings->codec, tree, &source, error);
        if (r < 0)
                return r;

        return pack_image(source, tree, &area, settings, &context, ret_size, error);
}

int job_pack(const JobRun *run, Error *error) {
        _cleanup_(output_freep) Output *output = NULL;
        PackSettings settings;
        uint64_t size = 0;

        int r = job_pack_settings(run->options, &settings, error);
        if (r >= 0)
                r = output_open(&run->output, run->ring, run->report, &output, error);
        if (r >= 0)
                r = build_image(run, &settings, output, &size, error);
        if (r >= 0)
                r = output_publish(output, size, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "ring", run->ring != NULL);
        report_add_figure(run->report, "unchanged", r == 0);
        return 0;
}
