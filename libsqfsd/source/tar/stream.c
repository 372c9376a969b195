/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#if HAVE_GZIP
#include <zlib.h>
#endif

#include "source/tar/stream.h"
#include "tree/host-file.h"

#define BUFFER_SIZE KIB(256)
#define HEADERS_SIZE KIB(2) /* an entry's header, with a pax header before it */

int tar_stream_cut_short(const TarStream *stream, Error *error) {
        return error_set(error, -EBADMSG, "%s is truncated: the tar is cut short", stream->name);
}

static int wait_for_input(TarStream *stream) {
        struct pollfd watched[] = {
                { stream->fd, POLLIN },
                { stream->source->report->cancel_fd, POLLIN },
                { stream->source->interrupt_fd, POLLIN },
        };

        if (poll(watched, ELEMENTSOF(watched), -1) < 0)
                return errno == EINTR ? wait_for_input(stream) : -errno;
        return watched[1].revents || watched[2].revents ? -ECANCELED : 0;
}

static ssize_t read_pipe(TarStream *stream, uint8_t *bytes, size_t size) {
        for (;;) {
                int r = wait_for_input(stream);
                if (r < 0)
                        return r;

                ssize_t n = read(stream->fd, bytes, size);
                if (n >= 0 || (errno != EINTR && errno != EAGAIN))
                        return n < 0 ? -errno : n;
        }
}

static ssize_t read_file(TarStream *stream, uint8_t *bytes, size_t size) {
        if (stream->source->report->canceled)
                return -ECANCELED;

        size = MIN(size, tar_stream_file_size(stream) - stream->raw_position);
        if (size == 0)
                return host_file_check(stream->fd, file_version_of(&stream->status));

        int r = host_file_read(stream->fd, stream->start + stream->raw_position, bytes, size);
        return r < 0 ? r : (ssize_t) size;
}

static ssize_t read_input(TarStream *stream, uint8_t *bytes, size_t size) {
        ssize_t n = stream->is_file ? read_file(stream, bytes, size) : read_pipe(stream, bytes, size);
        if (n == -ECANCELED)
                return error_set(&stream->error, n, "the job was canceled");
        if (n < 0)
                return host_file_error(n, stream->name, &stream->error);

        stream->raw_position += n;
        return n;
}

/* Reads grow while they follow each other, and tar_stream_skip() makes them small again. */
static ssize_t read_raw(TarStream *stream, const void **ret) {
        *ret = stream->buffer;
        if (stream->n_peeked > 0)
                return TAKE_VALUE(stream->n_peeked, 0);

        size_t size = TAKE_VALUE(stream->read_size, MIN(stream->read_size * 2, BUFFER_SIZE));
        return read_input(stream, stream->buffer, size);
}

#if HAVE_GZIP
typedef struct Gunzip {
        z_stream zlib;
        bool in_member;
        uint8_t output[BUFFER_SIZE];
} Gunzip;

static int open_gunzip(TarStream *stream) {
        stream->gunzip = calloc(1, sizeof(*stream->gunzip));
        if (!stream->gunzip || inflateInit2(&stream->gunzip->zlib, 16 + MAX_WBITS) != Z_OK)
                return error_oom(&stream->error);
        return 0;
}

static void free_gunzip(Gunzip *gunzip) {
        if (gunzip)
                (void) inflateEnd(&gunzip->zlib);
        free(gunzip);
}

static ssize_t read_gunzip(TarStream *stream, const void **ret) {
        Gunzip *gunzip = stream->gunzip;
        z_stream *zlib = &gunzip->zlib;

        *ret = zlib->next_out = gunzip->output;
        zlib->avail_out = BUFFER_SIZE;

        while (zlib->avail_out == BUFFER_SIZE) {
                if (zlib->avail_in == 0) {
                        ssize_t n = read_raw(stream, (const void **) &zlib->next_in);
                        if (n <= 0)
                                return n == 0 && gunzip->in_member
                                               ? tar_stream_cut_short(stream, &stream->error)
                                               : n;
                        zlib->avail_in = n;
                }

                /* Members may be joined, and padded with zeros. */
                if (!gunzip->in_member && *zlib->next_in == 0) {
                        zlib->next_in++;
                        zlib->avail_in--;
                        continue;
                }

                int r = inflate(zlib, Z_NO_FLUSH);
                gunzip->in_member = r != Z_STREAM_END;
                if (r == Z_STREAM_END)
                        r = inflateReset(zlib);
                if (r != Z_OK)
                        return error_set(&stream->error, -EBADMSG, "%s is damaged: gzip: %s", stream->name,
                                         zlib->msg ?: zError(r));
        }
        return BUFFER_SIZE - zlib->avail_out;
}
#else
static int open_gunzip(TarStream *stream) {
        return error_set(&stream->error, -EOPNOTSUPP, "this build lacks gzip; pipe %s through zcat",
                         stream->name);
}

static void free_gunzip(_unused_ struct Gunzip *gunzip) {
}

static ssize_t read_gunzip(TarStream *stream, _unused_ const void **ret) {
        return open_gunzip(stream);
}
#endif

static la_ssize_t feed_filter(_unused_ struct archive *archive, void *stream, const void **ret) {
        ssize_t size = read_raw(stream, ret);

        return size < 0 ? ARCHIVE_FATAL : size;
}

static int filter_error(TarStream *stream) {
        const char *cause = stream->library->archive_error_string(stream->filter);

        if (stream->error.code != 0)
                return stream->error.code;
        if (cause && strstr(cause, "Frame requires too much memory"))
                return error_set(&stream->error, -EOPNOTSUPP,
                                 "%s has a zstd window above 128 MiB; pipe it through 'zstd -d --long=31'",
                                 stream->name);
        return error_set(&stream->error, -EBADMSG, "%s is damaged or truncated: %s", stream->name,
                         cause ?: "it cannot be decompressed");
}

static int open_filter(TarStream *stream) {
        const Libarchive *library = stream->library;
        struct archive_entry *entry;

        struct archive *filter = stream->filter = library->archive_read_new();
        if (!filter)
                return error_oom(&stream->error);

        (void) library->archive_read_support_filter_bzip2(filter);
        (void) library->archive_read_support_filter_compress(filter);
        (void) library->archive_read_support_filter_lz4(filter);
        (void) library->archive_read_support_filter_lzip(filter);
        (void) library->archive_read_support_filter_lzma(filter);
        (void) library->archive_read_support_filter_xz(filter);
        (void) library->archive_read_support_filter_zstd(filter);
        (void) library->archive_read_support_format_raw(filter);

        if (library->archive_read_open2(filter, stream, NULL, feed_filter, NULL, NULL) != ARCHIVE_OK ||
            library->archive_read_next_header(filter, &entry) != ARCHIVE_OK)
                return filter_error(stream);
        if (library->archive_filter_count(filter) < 2)
                return error_set(
                        &stream->error, -EBADMSG,
                        "%s is neither a directory nor a tar, or its first header is damaged or truncated",
                        stream->name);
        return 0;
}

static ssize_t read_filter(TarStream *stream, const void **ret) {
        la_int64_t offset;
        size_t size;

        int r = stream->library->archive_read_data_block(stream->filter, ret, &size, &offset);
        if (r == ARCHIVE_EOF)
                return stream->error.code;
        return r == ARCHIVE_OK ? (ssize_t) size : filter_error(stream);
}

/* A header's checksum says more than any magic number, which could be the start of a file name. */
static bool starts_like_tar(const void *block) {
        return tar_header_checksum_matches(block) || tar_header_is_end_marker(block);
}

static int identify(TarStream *stream) {
        for (ssize_t n = 1; n > 0 && stream->n_peeked < TAR_BLOCK; stream->n_peeked += n) {
                n = read_input(stream, stream->buffer + stream->n_peeked, HEADERS_SIZE);
                if (n < 0)
                        return n;
        }

        if (stream->n_peeked == 0)
                return error_set(&stream->error, -EBADMSG, "%s is empty, which no tar is", stream->name);
        if (stream->n_peeked >= TAR_BLOCK && starts_like_tar(stream->buffer))
                return 0;
        if (memcmp(stream->buffer, "hsqs", 4) == 0)
                return error_set(&stream->error, -EBADMSG,
                                 "%s is a SquashFS image, not a tar; see 'sqfsctl repack'", stream->name);

        stream->is_compressed = true;
        return memcmp(stream->buffer, "\x1f\x8b", 2) == 0 ? open_gunzip(stream) : open_filter(stream);
}

int tar_stream_open(TarStream *stream) {
        if (fstat(stream->fd, &stream->status) < 0)
                return host_file_error(-errno, stream->name, &stream->error);

        off_t start = S_ISREG(stream->status.st_mode) ? lseek(stream->fd, 0, SEEK_CUR) : -1;
        stream->is_file = start >= 0;
        stream->start = CLAMP(start, 0, stream->status.st_size);

        /* A larger pipe wakes both of its ends less often. */
        if (S_ISFIFO(stream->status.st_mode))
                (void) fcntl(stream->fd, F_SETPIPE_SZ, (int) MIB(1));

        stream->read_size = HEADERS_SIZE;
        stream->buffer = calloc(1, BUFFER_SIZE);
        return stream->buffer ? identify(stream) : error_oom(&stream->error);
}

void tar_stream_done(TarStream *stream) {
        if (stream->filter)
                (void) stream->library->archive_read_free(stream->filter);
        free_gunzip(stream->gunzip);
        free(stream->buffer);
        sqfsd_error_done(&stream->error);
}

ssize_t tar_stream_read(TarStream *stream, const void **ret) {
        if (stream->ended)
                return 0;

        ssize_t size = stream->gunzip   ? read_gunzip(stream, ret)
                       : stream->filter ? read_filter(stream, ret)
                                        : read_raw(stream, ret);
        stream->ended = size == 0;
        if (size <= 0)
                return size;

        size_t n = size;
        while (n > 0 && ((const uint8_t *) *ret)[n - 1] == 0)
                n--;
        if (n > 0)
                stream->nonzero_end = stream->position + n;
        stream->position += size;
        return size;
}

uint64_t tar_stream_skip(TarStream *stream, uint64_t size) {
        if (!tar_stream_is_seekable(stream))
                return 0;

        size = MIN(size, tar_stream_file_size(stream) - stream->raw_position);
        stream->raw_position += size;
        stream->position += size;
        if (size >= HEADERS_SIZE)
                stream->read_size = HEADERS_SIZE;
        return size;
}
