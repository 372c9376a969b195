/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/hashmap.h"
#include "staging/journal.h"

#define MAGIC "sqfsd staged"
#define VERSION 1
#define FRAME_SIZE_MAX (INT32_MAX / 2)

/* Room is kept ahead, so that files can still be deleted when the disk is full. */
#define RESERVE_SIZE KIB(256)

enum {
        HEADER_VERSION = 12,
        HEADER_IDENTITY = 16,
        HEADER_CHECKSUM = 24,
};

enum {
        FRAME_SIZE_CHECKSUM = 4,
        FRAME_CHECKSUM = 8,
        FRAME_HEAD_SIZE = 16,
};

void journal_done(Journal *journal) {
        journal->fd = safe_close(journal->fd);
}

int journal_open(int folder_fd, bool writable, Journal *ret, Error *error) {
        uint8_t header[JOURNAL_HEADER_SIZE] = {};

        _cleanup_close_ int fd =
                openat(folder_fd, JOURNAL_NAME,
                       (writable ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || pread(fd, header, sizeof(header), 0) < 0)
                return error_set_errno(error, -errno, "cannot read its journal");

        bool has_magic = memcmp(header, MAGIC, HEADER_VERSION) == 0;
        if (has_magic && peek_le32(header + HEADER_VERSION) != VERSION)
                return error_set(error, -EOPNOTSUPP,
                                 "its changes are staged in format %" PRIu32
                                 ", and this sqfsd knows only %d",
                                 peek_le32(header + HEADER_VERSION), VERSION);
        if (!has_magic || peek_le64(header + HEADER_CHECKSUM) != hash_bytes(header, HEADER_CHECKSUM, 0))
                return error_set(error, -EBADMSG, "its journal is damaged, or is another program's");

        *ret = (Journal){ TAKE_FD(fd), peek_le64(header + HEADER_IDENTITY), JOURNAL_HEADER_SIZE };
        return 0;
}

/* Returns 1, 0 if the file ends first, or a negative errno value. */
static int read_exactly(FILE *stream, void *bytes, size_t size) {
        if (size == 0 || fread(bytes, size, 1, stream) == 1)
                return 1;
        return ferror(stream) ? -errno : 0;
}

/* The position is the seed, so a frame that an earlier crash left further on is not taken for a new one. */
static uint64_t frame_checksum(const Journal *journal, const void *content, size_t size) {
        return hash_bytes(content, size, journal->size);
}

/* Returns 1, 0 at the end or at a frame that is cut short, or -EBADMSG. */
static int read_frame(const Journal *journal, FILE *stream, uint64_t file_size, Buffer *content) {
        uint8_t head[FRAME_HEAD_SIZE];

        int r = read_exactly(stream, head, sizeof(head));
        if (r <= 0)
                return r;

        /* Without a checksum of its own, a damaged size could pass for a frame that was cut short. */
        size_t size = peek_le32(head);
        if (size > FRAME_SIZE_MAX || peek_le32(head + FRAME_SIZE_CHECKSUM) !=
                                             (uint32_t) frame_checksum(journal, head, sizeof(uint32_t)))
                return -EBADMSG;
        if (journal->size + sizeof(head) + size > file_size)
                return 0;

        content->n = 0;
        if (array_reserve(content, size) < 0)
                return -ENOMEM;

        content->n = size;
        r = read_exactly(stream, content->items, size);
        return r > 0 && frame_checksum(journal, content->items, size) != peek_le64(head + FRAME_CHECKSUM)
                       ? -EBADMSG
                       : r;
}

DEFINE_CLEANUP(FILE *, fclose);

int journal_replay(Journal *journal, FrameVisitor visit, void *userdata, bool *ret_damaged, Error *error) {
        _cleanup_close_ int fd = fcntl(journal->fd, F_DUPFD_CLOEXEC, 3);
        _cleanup_(fclosep) FILE *stream = fd >= 0 ? fdopen(fd, "r") : NULL;
        _cleanup_array_ Buffer content = {};
        struct stat status;
        int r;

        if (stream)
                fd = -EBADF;
        if (!stream || fstat(journal->fd, &status) < 0 || fseeko(stream, journal->size, SEEK_SET) < 0)
                return error_set_errno(error, -errno, "cannot read its journal");

        while ((r = read_frame(journal, stream, status.st_size, &content)) > 0) {
                r = visit(userdata, content.items, content.n, error);
                if (r < 0)
                        return r;
                journal->size += FRAME_HEAD_SIZE + content.n;
        }

        *ret_damaged = r == -EBADMSG;
        return r == 0 || r == -EBADMSG ? 0 : error_set_errno(error, r, "cannot read its journal");
}

/* A short write to a file means that the disk is full. */
static int write_parts(int fd, uint64_t offset, const struct iovec *parts, int n, Error *error) {
        ssize_t size = 0;

        for (int i = 0; i < n; i++)
                size += parts[i].iov_len;

        ssize_t written = pwritev(fd, parts, n, offset);
        if (written == size)
                return 0;

        int r = error_set_errno(error, written < 0 ? -errno : -ENOSPC, "cannot write its journal");
        if (written > 0)
                (void) !ftruncate(fd, offset);
        return r;
}

int journal_append(Journal *journal, const Buffer *content, Error *error) {
        uint8_t head[FRAME_HEAD_SIZE];

        if (content->n > FRAME_SIZE_MAX)
                return error_set(error, -EFBIG, "a change is too large for its journal");
        if (journal->size + RESERVE_SIZE / 2 > journal->reserved &&
            (fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, journal->size, RESERVE_SIZE) == 0 ||
             errno != ENOSPC))
                journal->reserved = journal->size + RESERVE_SIZE;

        poke_le32(head, content->n);
        poke_le32(head + FRAME_SIZE_CHECKSUM, frame_checksum(journal, head, sizeof(uint32_t)));
        poke_le64(head + FRAME_CHECKSUM, frame_checksum(journal, content->items, content->n));

        int r = write_parts(journal->fd, journal->size,
                            (struct iovec[]){ { head, sizeof(head) }, { content->items, content->n } }, 2,
                            error);
        if (r >= 0)
                journal->size += sizeof(head) + content->n;
        else
                journal->reserved = 0;
        return r;
}

int journal_trim(const Journal *journal, Error *error) {
        struct stat status;

        /* Even a truncation that changes nothing gives back the room that was kept ahead. */
        if (fstat(journal->fd, &status) < 0 ||
            ((uint64_t) status.st_size > journal->size && ftruncate(journal->fd, journal->size) < 0) ||
            fdatasync(journal->fd) < 0)
                return error_set_errno(error, -errno, "cannot write its journal");
        return 0;
}

int journal_create(int folder_fd, uint64_t image_identity, Journal *ret, Error *error) {
        uint8_t header[JOURNAL_HEADER_SIZE] = MAGIC;

        _cleanup_close_ int fd = openat(folder_fd, JOURNAL_NEW_NAME,
                                        O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot create its journal");

        poke_le32(header + HEADER_VERSION, VERSION);
        poke_le64(header + HEADER_IDENTITY, image_identity);
        poke_le64(header + HEADER_CHECKSUM, hash_bytes(header, HEADER_CHECKSUM, 0));

        int r = write_parts(fd, 0, &(struct iovec){ header, sizeof(header) }, 1, error);
        if (r >= 0)
                *ret = (Journal){ TAKE_FD(fd), image_identity, JOURNAL_HEADER_SIZE };
        return r;
}

int journal_install(int folder_fd, const Journal *journal, Error *error) {
        if (fsync(journal->fd) < 0 || renameat(folder_fd, JOURNAL_NEW_NAME, folder_fd, JOURNAL_NAME) < 0)
                return error_set_errno(error, -errno, "cannot write its journal");

        /* The name is the new journal's now, so there is no way back. staging_sync() syncs the folder again.
         */
        (void) fsync(folder_fd);
        return 0;
}
