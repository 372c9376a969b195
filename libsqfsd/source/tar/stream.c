/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Supplies libarchive's tar reader with the decompressed bytes of a tar.
 *
 * libarchive could decompress by itself, but would then accept damaged input: it ignores gzip's checksum,
 * and it stops at the tar's end marker, which comes before any compressor's checksum and before a second tar
 * that was appended. So decompression is a stage of its own, which read.c can drain to the very end:
 *
 *     read_file(), read_pipe() -> read_raw() -> read_gunzip(), read_filter() or neither -> tar_stream_read()
 *
 * The first block decides the route. gzip goes through gunzip.c, which does check. Any other compressor goes
 * through a second libarchive handle, the "filter", whose raw format passes the bytes on unparsed.
 *
 * A regular file is never read past the size that it had when it was opened, and it is an error if it has
 * changed by the time that end is reached. Digests are checked there too. A wait for a pipe ends when the
 * job is canceled. */

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/bytes.h"
#include "io/buffer.h"
#include "source/tar/gunzip.h"
#include "source/tar/stream.h"
#include "tree/host-file.h"

#define BUFFER_SIZE KIB(256)
#define HEADERS_SIZE KIB(2) /* an entry's header, with a pax header before it */

/* A zstd frame's header, from RFC 8878. */
#define ZSTD_FRAME_MAGIC "\x28\xb5\x2f\xfd"
#define ZSTD_SKIPPABLE_MAGIC 0x184d2a50 /* with any value in its low four bits */
#define ZSTD_FRAME_HEADER_MAX 18
#define ZSTD_SINGLE_SEGMENT 0x20

/* libzstd refuses a larger window unless it is told otherwise, and libarchive has no way to tell it. */
#define ZSTD_WINDOW_MAX MIB(128)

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

        size = MIN(size, stream->size - stream->raw_position);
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

        digest_check_add(&stream->digest, bytes, n);
        stream->raw_position += n;
        return n;
}

/* Reads double in size while they follow each other. tar_stream_skip() makes them small again, so that
 * listing a plain tar of large files reads little but headers. */
static ssize_t read_raw(TarStream *stream, const void **ret) {
        *ret = stream->buffer;
        if (TAKE_VALUE(stream->peeked, false))
                return stream->n_buffered;

        size_t size = TAKE_VALUE(stream->read_size, MIN(stream->read_size * 2, BUFFER_SIZE));
        ssize_t n = read_input(stream, stream->buffer, size);
        if (n > 0)
                stream->n_buffered = n;
        return n;
}

#if HAVE_GZIP
static int open_gunzip(TarStream *stream) {
        return gunzip_new(stream->name, &stream->gunzip, &stream->error);
}

static void close_gunzip(TarStream *stream) {
        gunzip_free(stream->gunzip);
}

static ssize_t read_gunzip(TarStream *stream, const void **ret) {
        ssize_t size;

        while ((size = gunzip_read(stream->gunzip, ret, &stream->error)) == 0) {
                const void *input;

                ssize_t n = read_raw(stream, &input);
                if (n == 0 && gunzip_is_in_member(stream->gunzip))
                        return tar_stream_cut_short(stream, &stream->error);
                if (n <= 0)
                        return n;
                gunzip_feed(stream->gunzip, input, n);
        }
        return size;
}
#else
static int open_gunzip(TarStream *stream) {
        return error_set(&stream->error, -EOPNOTSUPP, "this build lacks gzip; pipe %s through zcat",
                         stream->name);
}

static void close_gunzip(_unused_ TarStream *stream) {
}

static ssize_t read_gunzip(TarStream *stream, _unused_ const void **ret) {
        return open_gunzip(stream);
}
#endif

static la_ssize_t feed_filter(_unused_ struct archive *archive, void *stream, const void **ret) {
        ssize_t size = read_raw(stream, ret);

        return size < 0 ? ARCHIVE_FATAL : size;
}

/* The memory that a frame asks for. A frame of a single segment states no window, and needs room for all of
 * its content. */
static uint64_t zstd_window_size(const uint8_t header[ZSTD_FRAME_HEADER_MAX]) {
        static const uint8_t dictionary_id_sizes[] = { 0, 1, 2, 4 };
        uint8_t flags = header[4];

        if (!(flags & ZSTD_SINGLE_SEGMENT)) {
                unsigned exponent = header[5] >> 3, eighths = header[5] & 7;
                return (KIB(1) << exponent) / 8 * (8 + eighths);
        }

        unsigned content_size_bits = 8 << (flags >> 6);
        uint64_t content_size = peek_le64(header + 5 + dictionary_id_sizes[flags & 3]);
        return content_size & (UINT64_MAX >> (64 - content_size_bits));
}

/* libarchive gives the same code for such a frame as for damage. But it fails as soon as it has the frame's
 * header, so that header is in the input that was read last. Only the wording of the error depends on this.
 */
static bool stopped_at_large_zstd_window(const TarStream *stream) {
        const uint8_t *at = stream->buffer, *end = at + stream->n_buffered;

        for (; (at = memmem(at, end - at, ZSTD_FRAME_MAGIC, strlen(ZSTD_FRAME_MAGIC))); at++) {
                uint8_t header[ZSTD_FRAME_HEADER_MAX] = {};

                memcpy(header, at, MIN(sizeof(header), (size_t) (end - at)));
                if (zstd_window_size(header) > ZSTD_WINDOW_MAX)
                        return true;
        }
        return false;
}

static int filter_error(TarStream *stream) {
        const char *cause = stream->library->archive_error_string(stream->filter);

        if (stream->error.code != 0)
                return stream->error.code;
        if (stream->library->archive_errno(stream->filter) == ENOMEM)
                return error_set(&stream->error, -ENOMEM, "out of memory to decompress %s", stream->name);
        if (stream->is_zstd && stopped_at_large_zstd_window(stream))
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
        /* The input itself counts as one filter, so this means that no compressor was recognised. */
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

/* This is asked first, because a tar begins with a file's name, which may look like any compressor's magic.
 */
static bool starts_like_tar(const void *block) {
        return tar_header_checksum_matches(block) || tar_header_is_end_marker(block);
}

static bool starts_like_zstd(const uint8_t *bytes) {
        bool is_skippable_frame = (peek_le32(bytes) & ~0xfU) == ZSTD_SKIPPABLE_MAGIC;

        return is_skippable_frame || memcmp(bytes, ZSTD_FRAME_MAGIC, strlen(ZSTD_FRAME_MAGIC)) == 0;
}

/* Reads the first block, and sets up the decompressor that it calls for. */
static int identify(TarStream *stream) {
        for (ssize_t n = 1; n > 0 && stream->n_buffered < TAR_BLOCK; stream->n_buffered += n) {
                n = read_input(stream, stream->buffer + stream->n_buffered, HEADERS_SIZE);
                if (n < 0)
                        return n;
        }

        stream->peeked = true;
        if (stream->n_buffered == 0)
                return stream->is_blob ? 0
                                       : error_set(&stream->error, -EBADMSG, "%s is empty, which no tar is",
                                                   stream->name);
        if (stream->n_buffered >= TAR_BLOCK && starts_like_tar(stream->buffer))
                return 0;
        if (memcmp(stream->buffer, "hsqs", 4) == 0)
                return error_set(&stream->error, -EBADMSG,
                                 "%s is a SquashFS image, not a tar; see 'sqfsctl repack'", stream->name);

        stream->is_compressed = true;
        stream->is_zstd = starts_like_zstd(stream->buffer);
        return memcmp(stream->buffer, "\x1f\x8b", 2) == 0 ? open_gunzip(stream) : open_filter(stream);
}

int tar_stream_open(TarStream *stream, const TarInput *input) {
        if (fstat(stream->fd, &stream->status) < 0)
                return host_file_error(-errno, stream->name, &stream->error);

        off_t start = S_ISREG(stream->status.st_mode) ? lseek(stream->fd, 0, SEEK_CUR) : -1;
        stream->is_blob = input->is_blob;
        stream->is_file = input->is_blob || start >= 0;
        stream->start = input->is_blob ? input->start : (uint64_t) CLAMP(start, 0, stream->status.st_size);
        stream->size = input->is_blob ? input->size : stream->status.st_size - stream->start;

        /* A larger pipe wakes both of its ends less often. */
        if (S_ISFIFO(stream->status.st_mode))
                (void) fcntl(stream->fd, F_SETPIPE_SZ, (int) MIB(1));

        stream->read_size = HEADERS_SIZE;
        stream->buffer = io_buffer_new(BUFFER_SIZE);
        if (!stream->buffer)
                return error_oom(&stream->error);

        memset(stream->buffer, 0, BUFFER_SIZE);
        int r = digest_check_begin(&stream->digest, input->digest, &stream->error);
        if (r >= 0)
                r = identify(stream);
        if (r < 0)
                return r;

        /* A plain tar need not be hashed twice. */
        bool is_checked = !stream->is_compressed && input->digest && input->diff_id &&
                          strcmp(input->digest, input->diff_id) == 0;
        return digest_check_begin(&stream->diff_id, is_checked ? NULL : input->diff_id, &stream->error);
}

void tar_stream_done(TarStream *stream) {
        if (stream->filter)
                (void) stream->library->archive_read_free(stream->filter);
        close_gunzip(stream);
        free(stream->buffer);
        sqfsd_error_done(&stream->error);
}

static int check_digests(TarStream *stream) {
        const void *bytes;
        ssize_t n = 1;

        /* A decompressor may stop before the end of its input. */
        while (stream->digest.expected && n > 0)
                n = read_raw(stream, &bytes);
        if (n < 0)
                return n;

        int r = digest_check_finish(&stream->digest, "its digest", &stream->error);
        if (r >= 0)
                r = digest_check_finish(&stream->diff_id, "the digest of its plain tar", &stream->error);
        return r < 0 ? error_prefix(&stream->error, r, "%s is damaged", stream->name) : 0;
}

ssize_t tar_stream_read(TarStream *stream, const void **ret) {
        if (stream->ended)
                return 0;

        /* One read of the input may expand to gigabytes. */
        if (report_check_canceled(stream->source->report, &stream->error) < 0)
                return -ECANCELED;

        ssize_t size = stream->gunzip   ? read_gunzip(stream, ret)
                       : stream->filter ? read_filter(stream, ret)
                                        : read_raw(stream, ret);
        stream->ended = size == 0;
        if (size <= 0)
                return stream->ended ? check_digests(stream) : size;

        digest_check_add(&stream->diff_id, *ret, size);

        size_t n = size;
        while (n > 0 && ((const uint8_t *) *ret)[n - 1] == 0)
                n--;
        if (n > 0)
                stream->nonzero_end = stream->position + n;
        stream->position += size;
        return size;
}

uint64_t tar_stream_skip(TarStream *stream, uint64_t size) {
        if (!tar_stream_may_skip(stream))
                return 0;

        size = MIN(size, stream->size - stream->raw_position);
        stream->raw_position += size;
        stream->position += size;
        if (size >= HEADERS_SIZE)
                stream->read_size = HEADERS_SIZE;
        return size;
}

ssize_t tar_stream_read_filler(TarStream *stream, uint64_t size, const void **ret) {
        *ret = stream->buffer;
        return tar_stream_skip(stream, MIN(size, BUFFER_SIZE));
}
