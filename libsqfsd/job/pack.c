/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/pack.h"
#include "job/repack.h"
#include "job/seal/sealer.h"
#include "job/source.h"
#include "wrapper/open.h"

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
                       Sealer *sealer,
                       uint64_t *ret_size,
                       Error *error) {
        _cleanup_(cache_freep) Cache *cache = job_open_cache(run, &settings->codec, output);
        _cleanup_(tree_freep) Tree *tree = NULL;
        _cleanup_(source_freep) Source *source = NULL;
        _cleanup_(data_area_done) DataArea area;
        PackContext context = job_pack_context(run, &settings->codec, sealer_image(sealer), cache);

        context.observer = sealer_observer(sealer);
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

/* What is there now counts as empty if it is no image. */
static int report_changes(const JobRun *run, const Output *output, const IoFile *image, Error *error) {
        _cleanup_close_ int fd = output_open_previous(output);
        _cleanup_(image_freep) Image *old = NULL;

        if (fd >= 0 && image_open_within(fd, "", OPTION_UNSET, run->report, &old, NULL) == -ENOMEM)
                return error_oom(error);
        if (old) {
                report_add_figure(run->report, "input_bytes", image_info(old)->origin.file_size);
                report_add_figure(run->report, "input_image_bytes", image_info(old)->super.bytes_used);
        }
        return repack_report_changes(run, old, image, error);
}

static int
write_output(const JobRun *run, const PackSettings *settings, Output *output, uint64_t *size, Error *error) {
        _cleanup_(sealer_freep) Sealer *sealer = NULL;
        const Options *options = run->options;
        SealPlan plan;

        int r = seal_plan(options, NULL, &plan, error);
        if (r >= 0)
                r = sealer_new(run, &plan, output, &sealer, error);
        if (r >= 0)
                r = options->append_to.n > 0 ? repack_append(run, output, size, error)
                                             : build_image(run, settings, output, sealer, size, error);
        if (r >= 0 && options->dry_run)
                r = report_changes(run, output, sealer_image(sealer), error);
        if (r >= 0 && options->streamed)
                r = move_superblock_to_end(output_file(output), size, error);
        return r < 0 ? r : sealer_finish(sealer, size, error);
}

/* Returns what the real run would. */
static int end_dry_run(const JobRun *run, const Output *output, uint64_t size, Error *error) {
        int r = job_check_max_size(run, size, error) ?: output_check_room(output, size, error);

        report_add_figure(run->report, "dry_run", 1);
        report_add_figure(run->report, "fits", r >= 0);
        report_add_figure(run->report, "unchanged", r >= 0 && output_is_unchanged(output, size));
        return r < 0 ? r : job_report_checksum(run, output, size, error);
}

int job_pack(const JobRun *run, Error *error) {
        _cleanup_(output_freep) Output *output = NULL;
        PackSettings settings;
        uint64_t size = 0;

        int r = job_pack_settings(run->options, &settings, error);
        if (r >= 0)
                r = output_open(&run->output, run->ring, run->report, &output, error);
        if (r >= 0)
                r = write_output(run, &settings, output, &size, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "output_bytes", size);
        r = run->options->dry_run ? end_dry_run(run, output, size, error) : job_check_max_size(run, size, error) ?: job_publish(run, output, size, error);
        if (r >= 0 && settings.codec.missing_bcj != 0)
                report_note(run->report, "missing-filter",
                            "this liblzma lacks a BCJ filter, so no block has it", run->options->bcj);
        return r;
}
