/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The input is only ever read. The new image and its wrapper go into a fresh output, which is published
 * whole, so repacking a file onto itself is as safe as writing another. */

#include <fcntl.h>
#include <string.h>

#include "job/repack.h"
#include "job/wrapper-check.h"
#include "tree/host-file.h"
#include "wrapper/locate.h"
#include "wrapper/wrapper.h"

#define COPY_SIZE MIB(1)

typedef struct JobFile {
        IoFile io;
        Report *report;
} JobFile;

typedef struct RepackInput {
        JobFile file;
        struct stat status; /* before the first read */
        Image *image;
} RepackInput;

typedef struct Repack {
        const JobRun *run;
        RepackInput input, replacement;
        RepackPlan plan;
        Wrapper *wrapper; /* NULL if the output is to be the image alone */
        Output *output;
} Repack;

static void repack_done(Repack *repack) {
        output_free(repack->output);
        wrapper_free(repack->wrapper);
        image_free(repack->replacement.image);
        image_free(repack->input.image);
}

static int file_read(void *userdata, uint64_t offset, void *bytes, size_t size, Error *error) {
        const JobFile *file = userdata;

        return report_check_canceled(file->report, error) ?: io_read(&file->io, offset, bytes, size, error);
}

static int file_write(void *userdata, uint64_t offset, const void *bytes, size_t size, Error *error) {
        const JobFile *file = userdata;

        return report_check_canceled(file->report, error) ?: io_write(&file->io, offset, bytes, size, error);
}

static int
input_open(RepackInput *input, int fd, const char *name, int64_t offset, Report *report, Error *error) {
        uint64_t start = offset;
        int r;

        if (fstat(fd, &input->status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);

        if (offset == OPTION_UNSET && (r = image_locate(fd, name, &start, error)) < 0)
                return r;
        r = image_open(fd, start, &input->image, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        input->file = (JobFile){ { .fd = fd, .name = name }, report };
        return 0;
}

static int input_check_unchanged(const RepackInput *input, Error *error) {
        if (!input->image || !S_ISREG(input->status.st_mode))
                return 0;

        int r = host_file_check(input->file.io.fd, file_version_of(&input->status));
        return r < 0 ? host_file_error(r, input->file.io.name, error) : 0;
}

static int
copy_input(RepackInput *input, uint64_t start, uint64_t size, const IoFile *target, Error *error) {
        _cleanup_free_ void *buffer = malloc(COPY_SIZE);
        Report *report = input->file.report;
        int r = buffer ? 0 : error_oom(error);

        report->bytes_total = size;
        report_add_figure(report, "copied_bytes", size);
        for (uint64_t done = 0, n; r >= 0 && done < size; done += n) {
                n = MIN(size - done, COPY_SIZE);
                r = file_read(&input->file, start + done, buffer, n, error);
                if (r >= 0)
                        r = io_write(target, done, buffer, n, error);
                report->bytes_done += n;
        }
        return r;
}

static bool is_in_place(const Repack *repack) {
        const OutputSettings *output = &repack->run->output;
        const struct stat *input = &repack->input.status;
        struct stat status;

        if (fstatat(output->fd, output->name ?: "", &status, AT_EMPTY_PATH) < 0)
                return false;
        if (S_ISBLK(status.st_mode) && S_ISBLK(input->st_mode))
                return status.st_rdev == input->st_rdev;
        return status.st_dev == input->st_dev && status.st_ino == input->st_ino;
}

/* A job may wait its turn while another replaces the file that both were to edit. Going on from the old
 * file would undo the other's edit. */
static int check_not_superseded(const Repack *repack, Error *error) {
        const char *name = repack->input.file.io.name, *entry = repack->run->output.name;

        if (repack->input.status.st_nlink == 0 && entry && strcmp(basename(name), entry) == 0)
                return host_file_error(-ESTALE, name, error);
        return 0;
}

static int open_wrapper(Repack *repack, Error *error) {
        const ImageInfo *info = image_info(repack->input.image);
        const Options *options = repack->run->options;
        bool in_place = is_in_place(repack);
        WrapperSource source = {
                .file = { .read = file_read, .userdata = &repack->input.file },
                .name = repack->input.file.io.name,
                .file_size = info->file_size,
                .fixed_size = S_ISBLK(repack->input.status.st_mode),
                .image_offset = info->offset,
                .image_size = info->super.bytes_used,
        };
        int r;

        if (options->image_only && !in_place)
                return 0;

        r = job_open_wrapper(repack->run, &source, &repack->wrapper, error);
        if (r < 0)
                return r;

        bool bare = !wrapper_kind(repack->wrapper, 0);
        if (options->image_only && !bare)
                return error_set(
                        error, -EINVAL,
                        "%s: --image-only would destroy what surrounds the image; name another output",
                        source.name);
        if (bare && (options->image_only || options->no_pad)) {
                repack->wrapper = wrapper_free(repack->wrapper);
                return 0;
        }

        if (repack->plan.method == REPACK_COPY && !repack->replacement.image)
                return 0;
        return wrapper_check(repack->wrapper, in_place, repack->run->report, error);
}

static int prepare(Repack *repack, Error *error) {
        const JobRun *run = repack->run;
        const Options *options = run->options;
        const RepackInput *base = &repack->input;
        int r;

        r = output_open(&run->output, run->ring, run->report, &repack->output, error);
        if (r >= 0)
                r = input_open(&repack->input, run->request->input_fd, run->request->input_name,
                               options->offset, run->report, error);
        if (r >= 0)
                r = check_not_superseded(repack, error);
        if (r >= 0 && options->replace_image.n > 0) {
                const OptionFile *file = &options->replace_image.items[0];

                base = &repack->replacement;
                r = input_open(&repack->replacement, file->fd, file->name, OPTION_UNSET, run->report, error);
        }
        if (r >= 0)
                r = repack_plan(run, base->image, base->file.io.name, &repack->plan, error);
        if (r >= 0)
                r = open_wrapper(repack, error);
        if (r < 0)
                return r;

        if (!options->image_only && S_ISREG(repack->input.status.st_mode))
                output_set_executable(repack->output, repack->input.status.st_mode);
        return repack_suit_kernel(run, repack->input.image, repack->wrapper, &repack->plan, error);
}

static int write_image(Repack *repack, const IoFile *target, uint64_t *ret_size, Error *error) {
        const ImageInfo *info = image_info(repack->plan.image);

        if (repack->plan.method != REPACK_COPY)
                return repack_build(repack->run, &repack->plan, repack->output, target, ret_size, error);

        *ret_size = info->super.bytes_used;
        report_add_figure(repack->run->report, "image_bytes", *ret_size);
        return copy_input(repack->replacement.image ? &repack->replacement : &repack->input, info->offset,
                          *ret_size, target, error);
}

static int
write_wrapper(Repack *repack, JobFile *output, uint64_t image_size, uint64_t *ret_size, Error *error) {
        const JobRun *run = repack->run;
        WrapperSource result = {
                .file = { file_read, file_write, output },
                .name = run->request->output_name,
                .image_offset = image_info(repack->input.image)->offset,
                .image_size = image_size,
        };

        int r = job_report_wrapper(run, repack->wrapper, error);
        if (r >= 0)
                r = wrapper_rebuild(repack->wrapper, &result.file, image_size, &result.file_size, error);
        if (r < 0)
                return r;

        *ret_size = result.file_size;
        return repack_check_result(run, repack->wrapper, &result, error);
}

static int write_output(Repack *repack, uint64_t *ret_size, Error *error) {
        static const uint8_t zeros[IMAGE_PADDING];
        const ImageInfo *info = image_info(repack->input.image);
        JobFile output = { *output_file(repack->output), repack->run->report };
        IoFile target = output.io;
        uint64_t size;
        int r;

        if (repack->wrapper && repack->plan.method == REPACK_COPY && !repack->replacement.image) {
                *ret_size = info->file_size;
                report_add_figure(output.report, "image_bytes", info->super.bytes_used);
                return copy_input(&repack->input, 0, info->file_size, &target, error);
        }

        target.base += repack->wrapper ? info->offset : 0;
        r = write_image(repack, &target, &size, error);
        if (r >= 0 && repack->run->options->dry_run)
                r = repack_report_changes(repack->run, repack->input.image, &target, error);
        if (r < 0)
                return r;
        if (repack->wrapper)
                return write_wrapper(repack, &output, size, ret_size, error);

        *ret_size = repack->run->options->no_pad ? size : ROUND_UP(size, IMAGE_PADDING);
        return *ret_size > size ? io_write(&target, size, zeros, *ret_size - size, error) : 0;
}

static int check_max_size(const JobRun *run, uint64_t size, Error *error) {
        int64_t max_size = run->options->max_size;

        if (max_size == OPTION_UNSET || size <= (uint64_t) max_size)
                return 0;
        return error_set(error, -EFBIG,
                         "%s would have %" PRIu64 " bytes, which is %" PRIu64 " bytes over --max-size",
                         run->request->output_name, size, size - max_size);
}

int job_repack(const JobRun *run, Error *error) {
        _cleanup_(repack_done) Repack repack = { .run = run };
        _cleanup_error_ Error failure = SQFSD_ERROR_NULL;
        uint64_t size = 0;
        int r, written;

        written = prepare(&repack, &failure);
        if (written >= 0)
                written = write_output(&repack, &size, &failure);

        /* An input that changed explains any damage that was found in it. */
        r = input_check_unchanged(&repack.input, error) ?: input_check_unchanged(&repack.replacement, error);
        if (r < 0)
                return r;

        r = written < 0 ? error_move(error, &failure) ?: written : check_max_size(run, size, error);
        if (run->options->dry_run)
                return repack_end_dry_run(run, repack.input.image, repack.output, size, r, error);
        if (r < 0)
                return r;

        r = output_publish(repack.output, size, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "input_bytes", image_info(repack.input.image)->file_size);
        report_add_figure(run->report, "output_bytes", size);
        report_add_figure(run->report, "ring", run->ring != NULL);
        report_add_figure(run->report, "unchanged", r == 0);
        return 0;
}
