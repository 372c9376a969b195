/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "compat/ng/destination.h"

int open_destination(const char *path, Error *error) {
        for (const char *end = path; *end;) {
                end = strchrnul(end + 1, '/');

                _cleanup_free_ char *step = strndup(path, end - path);
                if (!step)
                        return error_oom(error);
                if (mkdir(step, 0755) < 0 && errno != EEXIST)
                        return error_set_errno(error, -errno, "cannot create %s", step);
        }

        int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return fd < 0 ? error_set_errno(error, -errno, "cannot open %s", path) : fd;
}
