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

        if (run->options->content_only)
                return unpack_content(unpack, stream, error);

        r = write_tar(run, unpack, stream, &written, &cause);
        report_tar(run, &written);
        if (r < 0)
                return error_set(error, r, "%s; the tar on %s is cut short after %" PRIu64 " of %zu entries",
                                 sqfsd_error_message(&cause), name, written.n_entries,
                                 unpack->plan->entries.n);
        return 0;
}

/* Later names of an inode count as hard links, in the place that no type has. */
static void report_types(const Unpack *unpack) {
        static const char *const names[] = {
                [0] = "hard_links",
                [INODE_DIRECTORY] = "directories",
                [INODE_FILE] = "files",
                [INODE_SYMLINK] = "symlinks",
                [INODE_BLOCK_DEVICE] = "devices",
                [INODE_CHAR_DEVICE] = "devices",
                [INODE_FIFO] = "fifos",
                [INODE_SOCKET] = "sockets",
        };
        const PlanEntries *entries = &unpack->plan->entries;
        uint64_t counts[ELEMENTSOF(names)] = {};

        for (size_t i = 0; i < entries->n; i++) {
                const PlanEntry *entry = entries->items[i];
                counts[entry->original ? 0 : entry->inode.type] += !entry->skipped;
        }
        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                report_add_figure(unpack->report, names[i], counts[i]);
}

static int write_directory(const JobRun *run, const Unpack *unpack, Error *error) {
        const Options *options = run->options;
        const DestinationSettings settings = {
                .force = options->force,
                .keep_existing = options->keep_existing,
                .keep_going = options->keep_going,
                .no_owners = options->no_owners,
                .keep_set_id = options->keep_set_id,
                .no_times = options->no_times,
                .file_umask = MAX(options->file_umask, 0),
        };

        int r = unpack_to_directory(unpack, run->request->output_fd, run->request->output_name, &settings,
                                    error);
        if (r >= 0)
                report_types(unpack);
        return r;
}

/* A block device that is to be overwritten from its start, as when the client was given its path. */
static bool replaces_device(const JobRequest *request) {
        int fd = request->output_fd;
        struct stat status;

        return request->options.force && fstat(fd, &status) >= 0 && S_ISBLK(status.st_mode) &&
               (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && lseek(fd, 0, SEEK_CUR) == 0;
}

static int check_options(const JobRequest *request, const Options *options, Error *error) {
        if (options->tar && (options->no_owners || options->keep_going))
                return error_set(error, -EINVAL, "--no-owners and --keep-going cannot go with --tar");
        if (options->content_only && (!options->tar || request->output_entry || replaces_device(request)))
                return error_set(error, -EINVAL, "content-only needs tar, and a stream to write to");
        return 0;
}

int job_unpack(const JobRun *run, Error *error) {
        _cleanup_(output_freep) Output *output = NULL;
        _cleanup_(xattr_filter_done) XattrFilter xattrs = {};
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_(plan_done) UnpackPlan plan = {};
        const JobRequest *request = run->request;
        const Options *options = run->options;

        int r = check_options(request, options, error);
        if (r < 0)
                return r;

        if (options->tar && (request->output_entry || replaces_device(request)))
                r = output_open(&run->output, NULL, run->report, &output, error);
        else if (!options->tar && !options->force && !options->keep_existing)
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
                .contents_of = options->contents_of,
                .no_hard_links = options->no_hard_links,
                .no_sparse = options->no_sparse,
                .no_modes = options->no_modes,
                .umask = options->umask == OPTION_UNSET ? 022 : options->umask,
                .entry_list_fd = options->entry_list.n > 0 ? options->entry_list.items[0].fd : -EBADF,
                .mtime = options->mtime,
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
        return write_directory(run, &unpack, error);
}
