/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/pack.h"
#include "job/repack.h"
#include "job/source.h"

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

static int move_superblock_to_end(const IoFile *image, uint64_t *size, Error *error) {
        static const uint8_t placeholder[SUPERBLOCK_SIZE] = STREAMED_MAGIC;
        uint8_t superblock[SUPERBLOCK_SIZE];

        int r = io_read(image, 0, superblock, sizeof(superblock), error);
        if (r >= 0)
                r = io_write(image, *size, superblock, sizeof(superblock), error);
        *size += sizeof(superblock);
        return r < 0 ? r : io_write(image, 0, placeholder, sizeof(placeholder), error);
}

int job_pack(const JobRun *run, Error *error) {
        _cleanup_(output_freep) Output *output = NULL;
        PackSettings settings;
        uint64_t size = 0;

        int r = job_pack_settings(run->options, &settings, error);
        if (r >= 0)
                r = output_open(&run->output, run->ring, run->report, &output, error);
        if (r >= 0)
                r = run->options->append_to.n > 0 ? repack_append(run, output, &size, error)
                                                  : build_image(run, &settings, output, &size, error);
        if (r >= 0 && run->options->streamed)
                r = move_superblock_to_end(output_file(output), &size, error);
        if (r >= 0)
                r = output_publish(output, size, error);
        if (r < 0)
                return r;

        if (settings.codec.missing_bcj != 0)
                report_note(run->report, "missing-filter",
                            "this liblzma lacks a BCJ filter, so no block has it", run->options->bcj);
        report_add_figure(run->report, "ring", run->ring != NULL);
        report_add_figure(run->report, "unchanged", r == 0);
        return 0;
}
