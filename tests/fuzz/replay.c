/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a fuzz target once on each file that is named. */

#include <fcntl.h>
#include <sys/stat.h>

#include "fuzz.h"

int main(int argc, char **argv) {
        for (int i = 1; i < argc; i++) {
                _cleanup_close_ int fd = open(argv[i], O_RDONLY | O_CLOEXEC);
                struct stat status;

                fprintf(stderr, "Running: %s\n", argv[i]);
                fuzz_require(fd >= 0 && fstat(fd, &status) == 0);

                _cleanup_free_ uint8_t *data = malloc(MAX(status.st_size, 1));
                fuzz_require(data && read(fd, data, status.st_size) == status.st_size);
                LLVMFuzzerTestOneInput(data, status.st_size);
        }
        return EXIT_SUCCESS;
}
