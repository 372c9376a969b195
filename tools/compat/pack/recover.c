/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The original appends in place: new data overwrites the old tables, and the superblock changes last. Its
 * recovery file is a line of text, the old superblock and the old tables. */

#include <fcntl.h>
#include <string.h>

#include "compat/pack/encoding.h"
#include "compat/pack/recover.h"
#include "image/probe.h"
#include "tree/host-file.h"

#define RECOVERY_MAGIC "Squashfs recovery file v1.0\n"

typedef struct RecoveryHead {
        char magic[sizeof(RECOVERY_MAGIC) - 1];
        uint8_t superblock[SUPERBLOCK_SIZE];
} RecoveryHead;

static int read_head(int fd, RecoveryHead *head, ImageHeader *ret, Error *error) {
        uint64_t size;

        int r = image_file_size(fd, &size, error);
        if (r < 0)
                return r;
        if (pread(fd, head, sizeof(*head), 0) != sizeof(*head) ||
            memcmp(head->magic, RECOVERY_MAGIC, sizeof(head->magic)) != 0)
                return error_set(error, -EMEDIUMTYPE, "not a recovery file");

        r = image_probe_bytes(head->superblock, SUPERBLOCK_SIZE, ret, error);
        if (r >= 0 && size - sizeof(*head) < ret->super.bytes_used - ret->super.inode_table)
                return error_set(error, -ENODATA, "the recovery file is cut short");
        return r;
}

static int copy_tables(int from, int to, uint64_t start, uint64_t size, Error *error) {
        uint8_t buffer[KIB(64)];

        for (uint64_t done = 0; done < size;) {
                size_t n = MIN(size - done, sizeof(buffer));

                int r = host_file_read(from, sizeof(RecoveryHead) + done, buffer, n);
                if (r < 0)
                        return host_file_error(r, "its recovery file", error);

                ssize_t written = pwrite(to, buffer, n, start + done);
                if (written < 0)
                        return error_set_errno(error, -errno, "cannot write");
                done += written;
        }
        return fdatasync(to) < 0 ? error_set_errno(error, -errno, "cannot write") : 0;
}

int recover_image(const Command *command, const char *path, Error *error) {
        const char *name = command_flag(command, "-recover");
        uint8_t superblock[SUPERBLOCK_SIZE];
        ImageHeader header = {};
        RecoveryHead head;
        int64_t offset = 0;

        int r = encoding_read_size(command, "-offset", &offset, error);
        if (r < 0)
                return r;

        _cleanup_close_ int saved_fd = open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (saved_fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);
        r = read_head(saved_fd, &head, &header, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        _cleanup_close_ int fd = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);
        if (pread(fd, superblock, SUPERBLOCK_SIZE, offset) != SUPERBLOCK_SIZE ||
            memcmp(superblock, head.superblock, SUPERBLOCK_SIZE) != 0)
                return error_set(error, -EINVAL, "%s was not made for %s as it is now", name, path);

        r = copy_tables(saved_fd, fd, offset + header.super.inode_table,
                        header.super.bytes_used - header.super.inode_table, error);
        if (r < 0)
                return error_prefix(error, r, "%s", path);

        fputs("Successfully wrote recovery file \"", stdout);
        frontend_print_name(stdout, name);
        puts("\".  Exiting");
        return 0;
}
