/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>

#include "compat/pack/stream.h"
#include "image/probe.h"
#include "tree/host-file.h"

const FrontendFlag stream_flags[] = {
        { "-stream" },
        { "-fix" },
        {},
};

int stream_choose_output(Command *command, const char **output, Error *error) {
        if (!command_flag(command, "-stream"))
                return 0;
        if (command_flag(command, "-offset"))
                return error_set(error, -EINVAL, "-stream cannot be used with -offset");

        /* The original cannot read a stream back, and so finds no duplicates. */
        command->options.streamed = command->options.no_dedup = true;
        *output = "-";
        return 0;
}

/* The superblock is safe at the start before its copy at the end goes, so the file is always readable. */
int stream_fix(const char *path, Error *error) {
        uint8_t superblock[SUPERBLOCK_SIZE];
        ImageHeader header;
        uint64_t size;

        _cleanup_close_ int fd = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        int r = image_probe(fd, 0, &header, error);
        if (r >= 0 && !header.streamed)
                r = error_set(error, -EINVAL, "this is no streamed image, so there is nothing to fix");
        if (r >= 0)
                r = image_file_size(fd, &size, error);
        if (r < 0)
                return error_prefix(error, r, "%s", path);

        r = host_file_read(fd, size - SUPERBLOCK_SIZE, superblock, SUPERBLOCK_SIZE);
        if (r < 0)
                return host_file_error(r, path, error);

        errno = EIO;
        if (pwrite(fd, superblock, SUPERBLOCK_SIZE, 0) != SUPERBLOCK_SIZE || fdatasync(fd) < 0 ||
            ftruncate(fd, size - SUPERBLOCK_SIZE) < 0)
                return error_set_errno(error, -errno, "cannot write %s", path);
        return 0;
}
