/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A job writes and reads its image at any offset, and may fail at any time, while the user may name a file,
 * a pipe or a device. So the job always gets a seekable file of its own, and publishing depends on the
 * target:
 *
 *     a name that is free or a regular file's     a new file beside it, renamed (base/replacement.h)
 *     a block device, open for reading too        a spool, copied to the device's start (io/device.c)
 *     anything else                               a spool, sent as a stream at the descriptor's position
 *
 * The target is not written before output_publish(). The one exception, which gives a warning, is a block
 * device whose spool runs out of room. */

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/replacement.h"
#include "base/temporary.h"
#include "io/device.h"

#define FIFO_PAUSE_MSEC 20

struct Output {
        const OutputSettings *settings;
        Report *report;
        IoFile file; /* what the job writes: the replacement or the spool */

        /* Where the output has its name, for output_is_entry(). */
        HostEntry entry;
        struct stat directory;
        bool has_entry;

        Replacement replacement;
        struct Companion {
                Output *output;
                OutputSettings settings;
                char name[NAME_MAX + 1], display_name[];
        } * companions[OUTPUT_COMPANIONS_MAX];
        size_t n_companions;

        /* Or else a target, with one of the last two. */
        int target_fd;
        OutputSpool spool;
        DeviceOutput *device;
        OutputStream *stream;
};

static int fail(const Output *output, int code, const char *action, Error *error) {
        return error_set_errno(error, code, "cannot %s %s", action, output->settings->display_name);
}

static int open_spool(Output *output, Error *error) {
        int r = output_spool_open(&output->spool, output->settings->display_name, error);

        output->file.fd = output->spool.fd;
        output->file.name = output->spool.name;
        return r;
}

static int set_up_device(Output *output, Error *error) {
        const OutputSettings *settings = output->settings;
        const IoFile device = {
                .ring = output->file.ring,
                .fd = output->target_fd,
                .name = settings->display_name,
                .write_behind = true,
        };

        if (!settings->force)
                return error_set(error, -EEXIST, "%s is a block device; use --force to overwrite it",
                                 settings->display_name);

        int r = open_spool(output, error);
        if (r < 0)
                return r;
        return device_output_new(&device, &output->spool, settings->always_stage, output->report,
                                 &output->file, &output->device, error);
}

/* A shell may have redirected the stream to a file inside the source, which a scan must then leave out. */
static void find_stream_entry(Output *output, const struct stat *status) {
        HostEntry *entry = &output->entry;
        struct stat named;

        host_entry_done(entry);
        output->has_entry = host_entry_from_path(proc_path(output->target_fd).text, entry) >= 0 &&
                            fstatat(entry->dirfd, entry->name, &named, 0) >= 0 &&
                            named.st_dev == status->st_dev && named.st_ino == status->st_ino &&
                            fstat(entry->dirfd, &output->directory) >= 0;
}

static int set_up_target(Output *output, Error *error) {
        struct stat status;

        int flags = fcntl(output->target_fd, F_GETFL);
        if (flags < 0 || fstat(output->target_fd, &status) < 0)
                return fail(output, -errno, "write", error);

        /* A device that a shell has opened for ">" cannot be read back, so it is a stream like any other. */
        if (S_ISBLK(status.st_mode) && (flags & O_ACCMODE) == O_RDWR)
                return set_up_device(output, error);

        if (S_ISREG(status.st_mode))
                find_stream_entry(output, &status);

        int r = stream_new(output->target_fd, output->settings->display_name, output->report,
                           &output->stream, error);
        return r < 0 ? r : open_spool(output, error);
}

/* O_EXCL refuses a device that is mounted. Opening a FIFO is retried until it has a reader, as a blocking
 * open could not be canceled. */
static int open_target(Output *output, mode_t type, Error *error) {
        int flags = (S_ISBLK(type) ? O_RDWR | O_EXCL : O_WRONLY | O_NONBLOCK) | O_CLOEXEC | O_NOCTTY |
                    O_NOFOLLOW;

        while ((output->target_fd = openat(output->entry.dirfd, output->entry.name, flags)) < 0) {
                if (errno != ENXIO || !S_ISFIFO(type))
                        return fail(output, -errno, "open", error);

                (void) poll(&(struct pollfd){ output->report->cancel_fd, POLLIN }, 1, FIFO_PAUSE_MSEC);
                int r = report_check_canceled(output->report, error);
                if (r < 0)
                        return r;
        }
        return set_up_target(output, error);
}

static int open_by_name(Output *output, Error *error) {
        const OutputSettings *settings = output->settings;
        HostEntry *entry = &output->entry;
        struct stat status;

        int r = host_entry_from_foreign(settings->fd, settings->name, entry);
        if (r < 0)
                return fail(output, r, "create", error);

        bool exists = fstatat(entry->dirfd, entry->name, &status, AT_SYMLINK_NOFOLLOW) >= 0;
        if ((!exists && errno != ENOENT) || fstat(entry->dirfd, &output->directory) < 0)
                return fail(output, -errno, "create", error);
        if (exists && !S_ISREG(status.st_mode))
                return open_target(output, status.st_mode, error);
        if (exists && !settings->force)
                return error_set(error, -EEXIST, "%s already exists; use --force to replace it",
                                 settings->display_name);

        const ReplacementSettings replacing = { entry, settings->display_name, settings->umask,
                                                settings->keep_unchanged };
        r = replacement_create(&output->replacement, &replacing, exists ? &status : NULL, error);
        output->file.fd = output->replacement.fd;
        output->file.write_behind = true;
        output->has_entry = true;
        return r;
}

static int open_by_descriptor(Output *output, Error *error) {
        output->target_fd = fcntl(output->settings->fd, F_DUPFD_CLOEXEC, 3);
        return output->target_fd < 0 ? fail(output, -errno, "write", error) : set_up_target(output, error);
}

int output_open(const OutputSettings *settings, Ring *ring, Report *report, Output **ret, Error *error) {
        _cleanup_(output_freep) Output *output = malloc(sizeof(*output));
        if (!output)
                return error_oom(error);

        *output = (Output){
                .settings = settings,
                .report = report,
                .file = { .ring = ring, .fd = -EBADF, .name = settings->display_name },
                .entry = HOST_ENTRY_NONE,
                .replacement = REPLACEMENT_NONE,
                .target_fd = -EBADF,
                .spool = OUTPUT_SPOOL_NONE,
        };

        int r = settings->name ? open_by_name(output, error) : open_by_descriptor(output, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(output);
        return 0;
}

Output *output_free(Output *output) {
        if (!output)
                return NULL;

        for (size_t i = 0; i < output->n_companions; i++) {
                output_free(output->companions[i]->output);
                free(output->companions[i]);
        }
        replacement_done(&output->replacement);
        stream_free(output->stream);
        device_output_free(output->device);
        output_spool_done(&output->spool);
        safe_close(output->target_fd);
        host_entry_done(&output->entry);
        free(output);
        return NULL;
}

const IoFile *output_file(const Output *output) {
        return &output->file;
}

bool output_is_untouched(const Output *output) {
        return !output->device || !device_output_is_in_place(output->device);
}

const char *output_entry_name(const Output *output) {
        return output->target_fd < 0 ? output->entry.name : NULL;
}

int output_add_companion(
        Output *output, const char *name, const char *display_name, const IoFile **ret, Error *error) {
        struct stat status;

        assert(output_entry_name(output) && output->n_companions < OUTPUT_COMPANIONS_MAX &&
               strlen(name) <= NAME_MAX);
        if (fstatat(output->entry.dirfd, name, &status, 0) == 0 && !S_ISREG(status.st_mode))
                return error_set(error, -EEXIST, "%s is in the way, as it is not a regular file",
                                 display_name);

        struct Companion *companion = calloc(1, sizeof(*companion) + strlen(display_name) + 1);
        if (!companion)
                return error_oom(error);

        output->companions[output->n_companions++] = companion;
        companion->settings = *output->settings;
        companion->settings.fd = output->entry.dirfd;
        companion->settings.name = memcpy(companion->name, name, strlen(name) + 1);
        companion->settings.display_name =
                memcpy(companion->display_name, display_name, strlen(display_name) + 1);

        int r = output_open(&companion->settings, output->file.ring, output->report, &companion->output,
                            error);
        if (r >= 0)
                *ret = output_file(companion->output);
        return r;
}

bool output_has_other_file(const Output *output, const char *name) {
        for (size_t i = 0; i < output->n_companions; i++)
                if (strcmp(output->companions[i]->name, name) == 0)
                        return false;
        return fstatat(output->entry.dirfd, name, &(struct stat){}, 0) == 0;
}

int output_open_previous(const Output *output) {
        return replacement_open_previous(&output->replacement);
}

bool output_is_unchanged(const Output *output, uint64_t size) {
        for (size_t i = 0; i < output->n_companions; i++)
                if (!replacement_is_unchanged(&output->companions[i]->output->replacement, output->report))
                        return false;
        return output->target_fd < 0 && ftruncate(output->file.fd, size) == 0 &&
               replacement_is_unchanged(&output->replacement, output->report);
}

bool output_is_entry(const Output *output, const struct stat *directory, const char *name) {
        char temporary[NAME_MAX + 1];

        for (size_t i = 0; i < output->n_companions; i++)
                if (output_is_entry(output->companions[i]->output, directory, name))
                        return true;

        if (!output->has_entry || directory->st_ino != output->directory.st_ino ||
            directory->st_dev != output->directory.st_dev)
                return false;
        if (strcmp(name, output->entry.name) == 0)
                return true;

        temporary_name(output->entry.name, temporary);
        return strcmp(name, temporary) == 0;
}

void output_set_executable(Output *output, mode_t mode) {
        output->replacement.execute_bits = mode & 0111;
}

int output_check_room(const Output *output, uint64_t size, Error *error) {
        struct stat status;

        if (output->target_fd < 0 || fstat(output->target_fd, &status) < 0 || !S_ISBLK(status.st_mode))
                return 0;

        off_t position = output->stream ? lseek(output->target_fd, 0, SEEK_CUR) : 0;
        return device_check_room(output->target_fd, output->settings->display_name, MAX(position, 0) + size,
                                 error);
}

static int send_to_stream(const Output *output, uint64_t size, Error *error) {
        return output_check_room(output, size, error)
                       ?: output_spool_send(&output->spool, size, output->stream, error);
}

/* The image comes last: whoever acts on a new one then finds its companions. */
static int publish_files(Output *output, Error *error) {
        Replacement *all[OUTPUT_COMPANIONS_MAX + 1];
        size_t n = 0;

        for (; n < output->n_companions; n++)
                all[n] = &output->companions[n]->output->replacement;
        all[n++] = &output->replacement;
        return replacement_publish_all(all, n, output->report, error);
}

int output_publish(Output *output, uint64_t size, Error *error) {
        int r = report_check_canceled(output->report, error);
        if (r < 0)
                return r;
        if (output_is_untouched(output) && ftruncate(output->file.fd, size) < 0)
                return io_error(&output->file, IO_WRITE, -errno, error);

        if (output->target_fd < 0)
                return publish_files(output, error);

        r = output->device ? device_output_publish(output->device, size, error)
                           : send_to_stream(output, size, error);
        if (r < 0)
                return r;

        /* Pipes, sockets and terminals have nothing to sync. */
        if (fdatasync(output->target_fd) < 0 && errno != EINVAL && errno != EROFS)
                return fail(output, -errno, "write", error);
        return 1;
}
