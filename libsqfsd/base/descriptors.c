/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/descriptors.h"

int pread_all(int fd, void *bytes, size_t size, uint64_t offset) {
        for (size_t done = 0; done < size;) {
                ssize_t n = TEMP_FAILURE_RETRY(pread(fd, (char *) bytes + done, size - done, offset + done));
                if (n <= 0)
                        return n < 0 ? -errno : -ENODATA;
                done += n;
        }
        return 0;
}

int pwrite_all(int fd, const void *bytes, size_t size, uint64_t offset) {
        for (size_t done = 0; done < size;) {
                ssize_t n = TEMP_FAILURE_RETRY(
                        pwrite(fd, (const char *) bytes + done, size - done, offset + done));
                if (n <= 0)
                        return n < 0 ? -errno : -ENOSPC;
                done += n;
        }
        return 0;
}

int write_all(int fd, const void *bytes, size_t size) {
        for (size_t done = 0; done < size;) {
                ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *) bytes + done, size - done));
                if (n <= 0)
                        return n < 0 ? -errno : -ENOSPC;
                done += n;
        }
        return 0;
}
