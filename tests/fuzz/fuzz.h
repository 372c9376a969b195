/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A fuzz target is linked with libFuzzer under -Dfuzz=true, and otherwise with replay.c. */

#include <stdio.h>
#include <sys/mman.h>

#include "base/cleanup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert(), this stays in every build. */
#define fuzz_require(condition)                                                         \
        do {                                                                            \
                if (!(condition)) {                                                     \
                        fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
                        abort();                                                        \
                }                                                                       \
        } while (false)

/* The input as a file. The caller closes it. */
static inline int fuzz_file(const uint8_t *data, size_t size) {
        int fd = memfd_create("input", MFD_CLOEXEC);

        fuzz_require(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t) size);
        return fd;
}
