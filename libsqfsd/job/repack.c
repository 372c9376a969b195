/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The input is only ever read. The new image and its wrapper go into a fresh output, which is published
 * whole, so repacking a file onto itself is as safe as writing another. */

#include <fcntl.h>
#include <string.h>

#include "job/deflate.h"
#include "job/limit-search.h"
#include "job/repack.h"
#include "job/seal/reseal.h"
#include "tree/host-file.h"
#include "wrapper/nest.h"

#define COPY_SIZE MIB(1)

typedef struct JobFile {
        IoFile io;
        Report *report;
} JobFile;

typedef struct RepackInput {
        JobFile file;
        struct stat status; /* before the first read */
        LocatedImage located;
} RepackInput;

typedef struct Repack {
        const JobRun *run;
        RepackInput input, replacement;
        Staging *staging; /* NULL without "staged-changes" */
        RepackPlan plan;
        Wrapper *wrapper; /* NULL if the output is to be the image alone */
        LimitSearch limit_search;
        Output *output;
        Sealer *sealer; /* NULL unless the output is sealed; it then has no wrapper */
} Repack;

static void repack_done(Repack *repack) {
        limit_search_done(&repack->limit_search);
        sealer_free(repack->sealer);
        output_free(repack->output);
        wrapper_free(repack->wrapper);
        staging_free(repack->staging);
        located_image_done(&repack->replacement.located);
        located_image_done(&repack->input.located);
}

static int job_file_read(void *userdata, uint64_t offset, void *bytes, size_t size, Error *error) {
        const JobFile *file = userdata;

        return report_check_canceled(file->report, error) ?: io_read(&file->io, offset, bytes, size, error);
}

static int job_file_write(void *userdata, uint64_t offset, const void *bytes, size_t size, Error *error) {
        const JobFile *file = userdata;

        return report_check_canceled(file->report, error) ?: io_write(&file->io, offset, bytes, size, error);
}

static int
input_open(RepackInput *input, int fd, const char *name, int64_t offset, Report *report, Error *error) {
        if (fstat(fd, &input->status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", name);

        input->file = (JobFile){ { .fd = fd, .name = name }, report };

        int r = located_image_open(&input->located, fd, name, offset, report, error);
        if (r >= 0 && image_info(input->located.image)->streamed)
                return error_set(error, -EOPNOTSUPP, STREAMED_REFUSAL, name);
        return r;
}

static int input_check_unchanged(const RepackInput *input, Error *error) {
        if (!input->located.image || !S_ISREG(input->status.st_mode))
                return 0;

        int r = host_file_check(input->file.io.fd, file_version_of(&input->status));
        return r < 0 ? host_file_error(r, input->file.io.name, error) : 0;
}

static int copy_input(JobFile *input, uint64_t start, uint64_t size, const IoFile *target, Error *error) {
        _cleanup_free_ void *buffer = malloc(COPY_SIZE);
        Report *report = input->report;
        int r = buffer ? 0 : error_oom(error);

        report->bytes_total = size;
        report_add_figure(report, "copied_bytes", size);
        for (uint64_t done = 0, n; r >= 0 && done < size; done += n) {
                n = MIN(size - done, COPY_SIZE);
                r = job_file_read(input, start + done, buffer, n, error);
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

static bool keeps_image(const Repack *repack) {
        return repack->plan.method == REPACK_COPY && !repack->replacement.located.image;
}

static int open_wrapper(Repack *repack, Error *error) {
        const ImageInfo *info = image_info(repack->input.located.image);
        const Options *options = repack->run->options;
        bool in_place = is_in_place(repack);
        WrapperSource source = {
                .file = { .read = job_file_read, .userdata = &repack->input.file },
                .name = repack->input.file.io.name,
                .file_size = info->origin.file_size,
                .fixed_size = S_ISBLK(repack->input.status.st_mode),
                .image_offset = info->offset,
                .image_size = info->super.bytes_used,
                .skips_device_trees = true,
        };
        int r;

        if (options->image_only && !in_place)
                return 0;

        r = job_open_wrapper(repack->run, &source, repack->input.located.container, &repack->wrapper, error);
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

        if (keeps_image(repack))
                return 0;

        if (wrapper_skipped_limit(repack->wrapper))
                limit_search_start(&repack->limit_search, repack->run, &source,
                                   repack->input.located.container);
        return wrapper_check(repack->wrapper, in_place, repack->run->report, error);
}

/* A seal covers a bare image, so there is no way to keep another wrapper round it. */
static int drop_bare_wrapper(Repack *repack, Error *error) {
        int r = open_wrapper(repack, error);
        const char *kind = r >= 0 && repack->wrapper ? wrapper_kind(repack->wrapper, 0) : NULL;

        if (kind)
                return error_set(
                        error, -EOPNOTSUPP,
                        "%s: an image inside a wrapper (%s) cannot be sealed; --image-only writes the image alone",
                        repack->input.file.io.name, kind);

        if (r >= 0)
                r = limit_search_finish(&repack->limit_search, &repack->wrapper, error);
        repack->wrapper = wrapper_free(repack->wrapper);
        return r;
}

/* Gives the output a seal, a wrapper or neither. A seal that is appended or on a disk is the wrapper. */
static int open_surroundings(Repack *repack, Error *error) {
        _cleanup_(input_seal_freep) InputSeal *old = NULL;
        const JobRun *run = repack->run;
        const Options *options = run->options;
        SealPlan plan;

        /* An exact copy needs nothing of the seal, which may even be damaged. */
        if (keeps_image(repack) && !options_ask_for_seal(options) && !options->architecture &&
            !options->no_pad && !options->image_only)
                return open_wrapper(repack, error) ?: reseal_copy_companions(run, repack->output, error);

        int r = options->image_only ? 0 : reseal_find(run, &repack->input.located, &old, error);
        if (r < 0)
                return r;

        r = reseal_plan(run, old, &plan, error);
        if (r < 0 || plan.form == SEAL_NONE)
                return r < 0 ? r : open_wrapper(repack, error);

        if (!old || old->seal.form == SEAL_BESIDE)
                r = drop_bare_wrapper(repack, error);
        if (r >= 0 && repack->replacement.located.image)
                r = reseal_check_replacement(run, &repack->replacement.located,
                                             repack->replacement.file.io.name, error);
        return r < 0 ? r : sealer_new(run, &plan, repack->output, &repack->sealer, error);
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
                r = repack_plan(run, base->located.image, base->file.io.name, &repack->plan, error);
        if (r >= 0)
                r = repack_open_staging(run, &repack->plan, &repack->staging, error);
        if (r >= 0)
                r = open_surroundings(repack, error);
        if (r < 0)
                return r;

        if (!options->image_only && S_ISREG(repack->input.status.st_mode))
                output_set_executable(repack->output, repack->input.status.st_mode);
        return repack_suit_kernel(run, repack->input.located.image, repack->wrapper, &repack->plan, error);
}

static int build_or_copy_image(Repack *repack, const IoFile *target, uint64_t *ret_size, Error *error) {
        const ImageInfo *info = image_info(repack->plan.image);

        if (repack->plan.method != REPACK_COPY)
                return repack_build(repack->run, &repack->plan, repack->output, target, ret_size, error);

        *ret_size = info->super.bytes_used;
        report_add_figure(repack->run->report, "image_bytes", *ret_size);
        return copy_input(&(JobFile){ { .fd = info->fd, .name = repack->plan.name }, repack->run->report },
                          info->offset, *ret_size, target, error);
}

static int write_image(Repack *repack, const IoFile *target, uint64_t *ret_size, Error *error) {
        int r = build_or_copy_image(repack, target, ret_size, error);
        if (r >= 0)
                r = limit_search_finish(&repack->limit_search, &repack->wrapper, error);
        if (r < 0)
                return r;
        if (!repack->run->options->dry_run)
                return repack->staging ? repack_note_result(repack->staging, target, error) : 0;
        return repack_report_changes(repack->run, repack->input.located.image, target, error);
}

/* The innermost container's content is made in a temporary file, and the output from that. */
static int write_containers(Repack *repack, JobFile *output, uint64_t *ret_size, Error *error) {
        const JobRun *run = repack->run;
        CancelableFile scratch;

        int r = scratch_file_open(&repack->input.located.container->content, &scratch, error);
        if (r < 0)
                return r;

        _cleanup_close_ int fd = scratch.descriptor.fd;
        WrapperSource content = {
                .file = cancelable_file(&scratch),
                .name = run->request->output_name,
                .image_offset = image_info(repack->input.located.image)->offset,
        };
        const IoFile target = { run->ring, fd, content.image_offset,
                                "the temporary file ($TMPDIR moves it)" };
        ContainerWrite write = {
                .content = content.file,
                .output = { job_file_read, job_file_write, output },
                .deflate = deflate_content,
        };

        r = write_image(repack, &target, &content.image_size, error);
        if (r >= 0)
                r = job_report_wrapper(run, repack->wrapper, error);
        if (r >= 0)
                r = wrapper_rebuild(repack->wrapper, &content.file, content.image_size, &write.size, error);
        if (r >= 0)
                r = nest_rebuild(repack->wrapper, &write, run->report, ret_size, error);
        return r < 0 ? r
                     : repack_check_nested_result(run, repack->wrapper, &content, output->io.fd, *ret_size,
                                                  error);
}

static int
write_wrapper(Repack *repack, JobFile *output, uint64_t image_size, uint64_t *ret_size, Error *error) {
        const JobRun *run = repack->run;
        WrapperSource result = {
                .file = { job_file_read, job_file_write, output },
                .name = run->request->output_name,
                .image_offset = image_info(repack->input.located.image)->offset,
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
        const ImageInfo *info = image_info(repack->input.located.image);
        JobFile output = { *output_file(repack->output), repack->run->report };
        IoFile target = output.io;
        uint64_t size;
        int r;

        if (repack->wrapper && keeps_image(repack)) {
                *ret_size = info->origin.file_size;
                report_add_figure(output.report, "image_bytes", info->super.bytes_used);
                return copy_input(&repack->input.file, 0, *ret_size, &target, error);
        }
        if (repack->wrapper && repack->input.located.container)
                return write_containers(repack, &output, ret_size, error);

        if (repack->sealer)
                return write_image(repack, sealer_image(repack->sealer), ret_size, error)
                               ?: sealer_finish(repack->sealer, ret_size, error);

        target.base += repack->wrapper ? info->offset : 0;
        r = write_image(repack, &target, &size, error);
        if (r < 0)
                return r;
        if (repack->wrapper)
                return write_wrapper(repack, &output, size, ret_size, error);

        *ret_size = repack->run->options->no_pad ? size : ROUND_UP(size, IMAGE_PADDING);
        return io_write_zeros(&target, size, *ret_size, error);
}

int job_repack(const JobRun *run, Error *error) {
        _cleanup_(repack_done) Repack repack = { .run = run };
        _cleanup_error_ Error failure = SQFSD_ERROR_NULL;
        uint64_t size = 0;
        int r, written;

        written = prepare(&repack, &failure);
        if (written >= 0 && run->options->check_edit)
                return limit_search_finish(&repack.limit_search, &repack.wrapper, error);
        if (written >= 0)
                written = write_output(&repack, &size, &failure);

        /* An input that changed explains any damage that was found in it. */
        r = input_check_unchanged(&repack.input, error) ?: input_check_unchanged(&repack.replacement, error);
        if (r < 0)
                return r;

        r = written < 0 ? error_move(error, &failure) ?: written : job_check_max_size(run, size, error);
        if (run->options->dry_run)
                return repack_end_dry_run(run, repack.input.located.image, repack.output, size, r, error);
        if (r < 0)
                return r;

        r = job_publish(run, repack.output, size, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "input_bytes",
                          image_info(repack.input.located.image)->origin.file_size);
        report_add_figure(run->report, "output_bytes", size);
        return 0;
}
