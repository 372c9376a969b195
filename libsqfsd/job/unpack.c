/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "job/run.h"
#include "unpack/unpack.h"
#include "wrapper/open.h"

static void report_tar(const JobRun *run, const TarProgress *written) {
        report_add_figure(run->report, "entries", written->n_entries);
        report_add_figure(run->report, "tar_bytes", written->size);
}

/* By default, paths start with "./" as with `tar -C DIR .`. That makes tar set the top directory's time
 * after it has extracted the children. */
static int
write_tar(const JobRun *run, const Unpack *unpack, OutputStream *stream, TarProgress *ret, Error *error) {
        const char *root = run->options->tar_root ?: ".";
        const TarNames names = { strcmp(root, "/") == 0 ? NULL : root, MAX(run->options->tar_strip, 0) };

        return unpack_to_tar(unpack, stream, &names, ret, error);
}

static int write_tar_file(const JobRun *run, const Unpack *unpack, Output *output, Error *error) {
        _cleanup_(stream_freep) OutputStream *stream = NULL;
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        const char *name = run->request->output_name;
        TarProgress written;

        int r = stream_new_for_file(output_file(output), run->report, &stream, error);
        if (r < 0)
                return r;

        r = write_tar(run, unpack, stream, &written, &cause);
        if (r < 0 && !output_is_untouched(output))
                return error_move(error, &cause);
        if (r < 0)
                return error_set(error, r, "%s; nothing was written to %s", sqfsd_error_message(&cause),
                                 name);

        report_tar(run, &written);
        r = output_publish(output, written.size, error);
        return r < 0 ? r : 0;
}

/* Unlike an image, a tar is written front to back, so its reader need not wait for all of it. */
static int write_tar_stream(const JobRun *run, const Unpack *unpack, Error *error) {
        _cleanup_(stream_freep) OutputStream *stream = NULL;
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        const char *name = run->request->output_name;
        TarProgress written;

        int r = stream_new(run->request->output_fd, name, run->report, &stream, error);
        if (r < 0)
                return r;

        r = write_tar(run, unpack, stream, &written, &cause);
        report_tar(run, &written);
        if (r < 0)
                return error_set(error, r, "%s; the tar on %s is cut short after %" PRIu64 " of %zu entries",
                                 sqfsd_error_message(&cause), name, written.n_entries,
                                 unpack->plan->entries.n);
        return 0;
}

/* A block device that is to be overwritten from its start, as when the client was given its path. */
static bool replaces_device(const JobRequest *request) {
        int fd = request->output_fd;
        struct stat status;

        return request->options.force && fstat(fd, &status) >= 0 && S_ISBLK(status.st_mode) &&
               (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && lseek(fd, 0, SEEK_CUR) == 0;
}

int job_unpack(const JobRun *run, Error *error) {
        _cleanup_(output_freep) Output *output = NULL;
        _cleanup_(xattr_filter_done) XattrFilter xattrs = {};
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_(plan_done) UnpackPlan plan = {};
        const JobRequest *request = run->request;
        const Options *options = run->options;

        int r = 0;
        if (options->tar && (request->output_entry || replaces_device(request)))
                r = output_open(&run->output, NULL, run->report, &output, error);
        else if (!options->tar && !options->force)
                r = unpack_require_empty(request->output_fd, request->output_name, error);
        if (r >= 0)
                r = options_xattr_filter(options, &xattrs, error);
        if (r >= 0)
                r = image_open_within(request->input_fd, request->input_name, options->offset, run->report,
                                      &image, error);
        if (r < 0)
                return r;

        const PlanSettings settings = {
                .image = image,
                .image_name = request->input_name,
                .paths = options->paths.items,
                .n_paths = options->paths.n,
                .xattrs = xattrs,
        };
        r = plan_build(&plan, &settings, run->report, error);
        if (r < 0)
                return r;

        const Unpack unpack = { &plan, run->queue, run->report, request->memory };
        if (output)
                return write_tar_file(run, &unpack, output, error);
        if (options->tar)
                return write_tar_stream(run, &unpack, error);
        return unpack_to_directory(&unpack, request->output_fd, request->output_name, options->force, error);
}
