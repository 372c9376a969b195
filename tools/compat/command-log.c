/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "compat/command-log.h"

/* The directory may be one that others can write, so the name must not lead to a file of their choosing. */
static int open_log(const char *directory, Error *error) {
        struct stat status;

        _cleanup_close_ int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (directory_fd < 0)
                return -errno;

        _cleanup_close_ int fd =
                openat(directory_fd, "sqfs_cmdline",
                       O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
        if (fd < 0 || fstat(fd, &status) < 0)
                return -errno;
        if (!S_ISREG(status.st_mode) || status.st_nlink > 1 || (status.st_mode & 0111))
                return error_set(
                        error, -EPERM,
                        "SQFS_CMDLINE: %s/sqfs_cmdline must be a regular file that has one name and is not executable",
                        directory);
        return TAKE_FD(fd);
}

/* In one call, so that the lines of programs that run side by side stay whole. */
static int write_line(int fd, char **argv) {
        _cleanup_array_ Buffer line = {};

        for (; *argv; argv++)
                if (buffer_append(&line, "\"", 1) < 0 || buffer_append(&line, *argv, strlen(*argv)) < 0 ||
                    buffer_append(&line, "\" ", 2) < 0)
                        return -ENOMEM;
        if (buffer_append(&line, "\n", 1) < 0)
                return -ENOMEM;

        ssize_t n = write(fd, line.items, line.n);
        if (n < 0)
                return -errno;
        return (size_t) n < line.n ? -ENOSPC : 0;
}

int command_log_append(char **argv, Error *error) {
        const char *directory = secure_getenv("SQFS_CMDLINE");
        if (!directory || !*directory)
                return 0;

        _cleanup_close_ int fd = open_log(directory, error);
        int r = fd < 0 ? fd : write_line(fd, argv);
        return r < 0 ? error_set_errno(error, r, "SQFS_CMDLINE: cannot add to %s/sqfs_cmdline", directory)
                     : 0;
}
