/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns an output path into what the daemon takes: a directory and one name in it, or a descriptor. */

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host-entry.h"
#include "client/internal.h"

/* The descriptor that a path stands for, or -1. Opening such a path anew would lose the position. */
static int named_descriptor(const char *path) {
        static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };

        if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
                return STDOUT_FILENO;

        for (size_t i = 0; i < ELEMENTSOF(folders); i++) {
                if (strncmp(path, folders[i], strlen(folders[i])) != 0)
                        continue;

                const char *digits = path + strlen(folders[i]);
                size_t n = strspn(digits, "0123456789");
                if (n > 0 && n < 10 && digits[n] == '\0')
                        return strtol(digits, NULL, 10);
        }
        return -1;
}

static int open_entry(const char *path, bool exists, RequestOutput *output, Error *error) {
        struct stat status;
        HostEntry entry;

        int r = host_entry_from_path(path, &entry);
        if (r < 0)
                return error_set_errno(error, r, "cannot create %s", path);

        *output = (RequestOutput){ .fd = entry.dirfd, .entry = strdup(entry.name) };
        if (!output->entry)
                return error_oom(error);

        /* A link in /proc can lead to a file that was deleted, or that never had a name. */
        if (exists && fstatat(output->fd, output->entry, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return error_set(error, -ENOENT, "%s leads to a file without a name; write to - instead",
                                 path);
        return 0;
}

static int open_special(const char *path, mode_t mode, bool force, Error *error) {
        if (S_ISDIR(mode))
                return error_set(error, -EISDIR, "%s is a directory; name the file to write", path);
        if (S_ISBLK(mode) && !force)
                return error_set(error, -EEXIST, "%s is a block device; use --force to overwrite it", path);

        /* O_EXCL refuses a device that is mounted. */
        int fd = open(path, (S_ISBLK(mode) ? O_RDWR | O_EXCL : O_WRONLY) | O_NOCTTY | O_CLOEXEC);
        return fd < 0 ? error_set_errno(error, -errno, "cannot open %s", path) : fd;
}

int request_output_open_file(const char *path, bool force, RequestOutput *ret, Error *error) {
        _cleanup_(request_output_done) RequestOutput output = REQUEST_OUTPUT_NONE;
        int r, fd = named_descriptor(path);
        struct stat status;

        if (fd >= 0) {
                r = output.fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
                if (r < 0)
                        r = error_set_errno(error, -errno, "cannot write to %s", path);
        } else if (stat(path, &status) < 0)
                r = errno == ENOENT ? open_entry(path, false, &output, error)
                                    : error_set_errno(error, -errno, "cannot create %s", path);
        else if (S_ISREG(status.st_mode))
                r = open_entry(path, true, &output, error);
        else
                r = output.fd = open_special(path, status.st_mode, force, error);
        if (r < 0)
                return r;

        if (!force && !output.entry && isatty(output.fd))
                return error_set(error, -EINVAL, "the output is a terminal; redirect it, or use --force");

        *ret = TAKE_VALUE(output, REQUEST_OUTPUT_NONE);
        return 0;
}

int request_output_open_directory(const char *path, RequestOutput *ret, Error *error) {
        _cleanup_(request_output_done) RequestOutput output = REQUEST_OUTPUT_NONE;

        if (strcmp(path, "-") == 0)
                return error_set(error, -EINVAL, "cannot unpack a tree to standard output; use --tar");

        if (mkdir(path, 0777) == 0)
                output.created = realpath(path, NULL);
        else if (errno != EEXIST)
                return error_set_errno(error, -errno, "cannot create %s", path);

        output.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (output.fd < 0)
                return error_set_errno(error, -errno, "cannot unpack into %s", path);

        *ret = TAKE_VALUE(output, REQUEST_OUTPUT_NONE);
        return 0;
}

void request_output_done(RequestOutput *output) {
        if (output->created)
                (void) rmdir(output->created);

        safe_close(output->fd);
        free(output->entry);
        free(output->created);
        *output = REQUEST_OUTPUT_NONE;
}
