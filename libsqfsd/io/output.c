/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/temporary.h"
#include "io/replacement.h"
#include "io/stream.h"

#define SYMLINKS_MAX 40
#define COPY_CHUNK MIB(1)
#define FIFO_PAUSE_MSEC 20

/* The start of a block device, which holds the superblock or the wrapper's header. */
#define DEVICE_HEAD 512

typedef enum OutputKind {
        OUTPUT_FILE,
        OUTPUT_DEVICE,
        OUTPUT_STREAM,
} OutputKind;

struct Output {
        OutputKind kind;
        const OutputSettings *settings;
        Report *report;
        IoFile file; /* what the job writes: the replacement, the device or the spool */

        /* Where the name leads, after symlinks. */
        int dirfd;
        struct stat directory;
        char name[NAME_MAX + 1];
        bool has_entry;

        Replacement replacement;

        int target_fd; /* the device or the stream */
        Stream *stream;
        int spool_fd;
        char *spool_name;
};

static int fail(const Output *output, int code, const char *action, Error *error) {
        return error_set_errno(error, code, "cannot %s %s", action, output->settings->display_name);
}

static int set_name(Output *output, const char *name) {
        if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                return -EISDIR;
        return snprintf(output->name, sizeof(output->name), "%s", name) > NAME_MAX ? -ENAMETOOLONG : 0;
}

static int follow_symlink(Output *output) {
        char target[PATH_MAX];

        /* This lets the kernel apply fs.protected_symlinks, which reading the link would get round. */
        if (fstatat(output->dirfd, output->name, &(struct stat){}, 0) < 0 && errno != ENOENT)
                return -errno;

        ssize_t size = readlinkat(output->dirfd, output->name, target, sizeof(target) - 1);
        if (size < 0)
                return -errno;
        target[size] = '\0';

        char *slash = strrchr(target, '/');
        int r = set_name(output, slash ? slash + 1 : target);
        if (r < 0 || !slash)
                return r;

        slash[1] = '\0';
        int fd = openat(output->dirfd, target, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
                return -errno;
        safe_close(TAKE_VALUE(output->dirfd, fd));
        return 0;
}

/* Returns 1 and the status of what has the name, or 0 if nothing has. */
static int resolve_name(Output *output, struct stat *ret) {
        output->dirfd = fcntl(output->settings->fd, F_DUPFD_CLOEXEC, 3);
        if (output->dirfd < 0)
                return -errno;

        int r = strchr(output->settings->name, '/') ? -EINVAL : set_name(output, output->settings->name);
        for (unsigned i = 0; r >= 0 && i < SYMLINKS_MAX; i++) {
                if (fstat(output->dirfd, &output->directory) < 0)
                        return -errno;
                if (fstatat(output->dirfd, output->name, ret, AT_SYMLINK_NOFOLLOW) < 0)
                        return errno == ENOENT ? 0 : -errno;
                if (!S_ISLNK(ret->st_mode))
                        return 1;
                r = follow_symlink(output);
        }
        return r < 0 ? r : -ELOOP;
}

/* Memory is for a host with nothing writable. */
static int open_spool(Output *output, Error *error) {
        const char *place = NULL;

        output->spool_fd = temporary_open_scratch(&place);
        if (output->spool_fd < 0) {
                place = "memory";
                output->spool_fd = memfd_create("sqfsd-image", MFD_CLOEXEC);
        }
        if (output->spool_fd < 0)
                return fail(output, -errno, "create a temporary file for", error);

        if (asprintf(&output->spool_name, "the temporary copy of %s in %s ($TMPDIR moves it)",
                     output->settings->display_name, place) < 0)
                return output->spool_name = NULL, error_oom(error);

        output->file.fd = output->spool_fd;
        output->file.name = output->spool_name;
        return 0;
}

static IoFile device_file(const Output *output) {
        return (IoFile){
                output->file.ring, output->target_fd, 0, output->settings->display_name, true, true
        };
}

/* The old superblock must not be left to describe data that is half overwritten. */
static int wipe_device_head(const Output *output, Error *error) {
        IoFile device = device_file(output);

        int r = io_write(&device, 0, (const uint8_t[DEVICE_HEAD]){}, DEVICE_HEAD, error);
        if (r < 0)
                return r;
        return fdatasync(device.fd) < 0 ? fail(output, -errno, "write", error) : 0;
}

static int set_up_device(Output *output, Error *error) {
        output->kind = OUTPUT_DEVICE;
        if (!output->settings->force)
                return error_set(error, -EEXIST, "%s is a block device; use --force to overwrite it",
                                 output->settings->display_name);
        if (output->settings->spool_device)
                return open_spool(output, error);

        output->file = device_file(output);
        return wipe_device_head(output, error);
}

/* A shell may have redirected the stream to a file inside the source, which a scan must then leave out. */
static void find_stream_entry(Output *output, const struct stat *status) {
        _cleanup_free_ char *path = realpath(proc_path(output->target_fd).text, NULL);
        struct stat named;

        if (!path || stat(path, &named) < 0 || named.st_dev != status->st_dev ||
            named.st_ino != status->st_ino)
                return;

        char *name = strrchr(path, '/') + 1;
        int r = set_name(output, name);
        *name = '\0';
        output->has_entry = r >= 0 && stat(path, &output->directory) >= 0;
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

        output->kind = OUTPUT_STREAM;
        int r = stream_new(output->target_fd, output->settings->display_name, output->report,
                           &output->stream, error);
        return r < 0 ? r : open_spool(output, error);
}

/* O_EXCL refuses a device that is mounted. A FIFO is tried until it has a reader, as a blocking open could
 * not be canceled. */
static int open_target(Output *output, mode_t type, Error *error) {
        int flags = (S_ISBLK(type) ? O_RDWR | O_EXCL : O_WRONLY | O_NONBLOCK) | O_CLOEXEC | O_NOCTTY |
                    O_NOFOLLOW;

        while ((output->target_fd = openat(output->dirfd, output->name, flags)) < 0) {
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
        struct stat status = {};

        int exists = resolve_name(output, &status);
        if (exists < 0)
                return fail(output, exists, "create", error);
        if (exists && !S_ISREG(status.st_mode))
                return open_target(output, status.st_mode, error);
        if (exists && !output->settings->force)
                return error_set(error, -EEXIST, "%s already exists; use --force to replace it",
                                 output->settings->display_name);

        output->replacement =
                (Replacement){ output->settings, output->dirfd, output->name, exists, status, -EBADF };
        int r = replacement_create(&output->replacement, error);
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
                .dirfd = -EBADF,
                .replacement.fd = -EBADF,
                .target_fd = -EBADF,
                .spool_fd = -EBADF,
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

        replacement_done(&output->replacement);
        stream_free(output->stream);
        safe_close(output->dirfd);
        safe_close(output->target_fd);
        safe_close(output->spool_fd);
        free(output->spool_name);
        free(output);
        return NULL;
}

const IoFile *output_file(const Output *output) {
        return &output->file;
}

bool output_is_entry(const Output *output, const struct stat *directory, const char *name) {
        char temporary[NAME_MAX + 1];

        if (!output->has_entry || directory->st_ino != output->directory.st_ino ||
            directory->st_dev != output->directory.st_dev)
                return false;
        if (strcmp(name, output->name) == 0)
                return true;

        temporary_name(output->name, temporary);
        return strcmp(name, temporary) == 0;
}

static int copy_spool(const Output *output, uint64_t offset, uint64_t end, Error *error) {
        IoFile spool = { .fd = output->spool_fd, .name = output->spool_name }, device = device_file(output);

        _cleanup_free_ void *buffer = malloc(COPY_CHUNK);
        if (!buffer)
                return error_oom(error);

        for (; offset < end; offset += COPY_CHUNK) {
                size_t size = MIN(end - offset, COPY_CHUNK);

                int r = io_read(&spool, offset, buffer, size, error);
                if (r >= 0)
                        r = output->stream ? stream_write(output->stream, buffer, size, error)
                                           : io_write(&device, offset, buffer, size, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Once begun this is not canceled, since the old content is gone. */
static int copy_spool_to_device(const Output *output, uint64_t size, Error *error) {
        uint64_t capacity;

        if (ioctl(output->target_fd, BLKGETSIZE64, &capacity) < 0)
                return fail(output, -errno, "get the size of", error);
        if (size > capacity)
                return error_set(error, -ENOSPC, "%s is %" PRIu64 " bytes too small",
                                 output->settings->display_name, size - capacity);

        int r = wipe_device_head(output, error);
        if (r >= 0)
                r = copy_spool(output, DEVICE_HEAD, size, error);
        return r < 0 ? r : copy_spool(output, 0, MIN(size, DEVICE_HEAD), error);
}

int output_publish(Output *output, uint64_t size, Error *error) {
        int r = report_check_canceled(output->report, error);
        if (r < 0)
                return r;
        if (!output->file.in_place && ftruncate(output->file.fd, size) < 0)
                return io_error(&output->file, IO_WRITE, -errno, error);

        if (output->kind == OUTPUT_FILE)
                return replacement_publish(&output->replacement, size, output->report, error);
        if (output->kind == OUTPUT_STREAM)
                r = copy_spool(output, 0, size, error);
        else if (!output->file.in_place)
                r = copy_spool_to_device(output, size, error);
        if (r < 0)
                return r;

        /* Pipes, sockets and terminals have nothing to sync. */
        if (fdatasync(output->target_fd) < 0 && errno != EINVAL && errno != EROFS)
                return fail(output, -errno, "write", error);
        return 1;
}
