/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a tar once, from start to end. In a plain tar file, content is left where it lies and read later by
 * any thread. Otherwise it is read as it passes: by the packer, or into a spool for a layer. Either way the
 * files come in the tar's order, so the image is the same. */

#include <string.h>

#include "base/temporary.h"
#include "source/tar/entry.h"
#include "source/tar/stream.h"
#include "tree/host-file.h"

/* A run of the current file's data. What lies between two of them is a hole. */
typedef struct Piece {
        const uint8_t *bytes;
        uint64_t start, end;
} Piece;

typedef struct Tar {
        SourceInput input;
        Libarchive library;
        TarStream stream;
        struct archive *archive;
        TarEntry entry;

        HostFileContent in_place;
        uint64_t next_header; /* where it must be after a file that was left in place, else 0 */

        ContentProvider passing;
        Piece piece;

        HostFileContent spool;
        uint64_t spool_size;
} Tar;

static void free_tar(SourceInput *input) {
        Tar *tar = CONTAINER_OF(input, Tar, input);

        if (tar->archive)
                (void) tar->library.archive_read_free(tar->archive);
        tar_stream_done(&tar->stream);
        safe_close(tar->spool.fd);
        free(tar);
}

static uint64_t position_of(const Tar *tar) {
        return tar->library.archive_filter_bytes(tar->archive, 0);
}

static int fail(Tar *tar, Error *error) {
        const char *cause = tar->library.archive_error_string(tar->archive);

        if (tar->stream.error.code != 0)
                return error_move(error, &tar->stream.error);
        if (tar->stream.ended)
                return tar_stream_cut_short(&tar->stream, error);
        return error_set(error, -EBADMSG, "%s is damaged near byte %" PRIu64 " of the tar: %s",
                         tar->stream.name, position_of(tar), cause ?: "bad header");
}

/* Moves on to the first piece that ends after `offset`. After the last comes an empty one, beyond any file.
 */
static int advance(Tar *tar, uint64_t offset, Error *error) {
        while (tar->piece.end <= offset) {
                const void *bytes;
                la_int64_t start;
                size_t size;

                int r = tar->library.archive_read_data_block(tar->archive, &bytes, &size, &start);
                if (r == ARCHIVE_EOF)
                        tar->piece = (Piece){ NULL, UINT64_MAX, UINT64_MAX };
                else if (r != ARCHIVE_OK)
                        return fail(tar, error);
                else if (size > 0 && (uint64_t) start < tar->piece.end)
                        return error_set(error, -EBADMSG, "%s: %s: its map of holes is damaged",
                                         tar->stream.name, tar->entry.name);
                else if (size > 0)
                        tar->piece = (Piece){ bytes, start, start + size };
        }
        return 0;
}

static int passing_read(ContentProvider *provider,
                        _unused_ ContentHandle *handle,
                        uint64_t offset,
                        void *bytes,
                        size_t size,
                        Error *error) {
        Tar *tar = CONTAINER_OF(provider, Tar, passing);
        const Piece *piece = &tar->piece;
        uint8_t *out = bytes;

        for (uint64_t end = offset + size, n; offset < end; offset += n, out += n) {
                int r = advance(tar, offset, error);
                if (r < 0)
                        return r;

                n = MIN(end, offset < piece->start ? piece->start : piece->end) - offset;
                if (offset < piece->start)
                        memset(out, 0, n);
                else
                        memcpy(out, piece->bytes + (offset - piece->start), n);
        }
        return 0;
}

static int passing_find_data(
        ContentProvider *provider, ContentHandle *handle, uint64_t offset, uint64_t *ret, Error *error) {
        Tar *tar = CONTAINER_OF(provider, Tar, passing);

        int r = advance(tar, offset, error);
        *ret = CLAMP(tar->piece.start, offset, handle->inode->file.size);
        return r;
}

static int place_content(Tar *tar, Inode *inode, Error *error) {
        Content *content = &inode->file.content;
        uint64_t position = position_of(tar);

        tar->piece = (Piece){};
        content->has_holes = tar->library.archive_entry_sparse_count(tar->entry.header) > 0;
        if (content->has_holes || !tar_stream_is_seekable(&tar->stream)) {
                content->provider = &tar->passing;
                return 0;
        }
        if (inode->file.size > tar_stream_file_size(&tar->stream) - position)
                return tar_stream_cut_short(&tar->stream, error);

        content->provider = &tar->in_place.provider;
        content->offset = tar->stream.start + position;
        tar->next_header = position + ROUND_UP(inode->file.size, TAR_BLOCK);
        return 0;
}

/* Reading on to the end also brings a compressor to its checksum. */
static int check_end(Tar *tar, Error *error) {
        TarStream *stream = &tar->stream;
        uint64_t end = position_of(tar);
        const void *bytes;

        while (!stream->ended && stream->nonzero_end <= end)
                if (tar_stream_read(stream, &bytes) < 0)
                        return fail(tar, error);

        if (stream->nonzero_end > end)
                return error_set(
                        error, -EBADMSG,
                        "%s goes on after the tar's end marker; if it is several tars joined, use --ignore-zeros",
                        stream->name);
        if (end == (uint64_t) tar->library.archive_read_header_position(tar->archive) &&
            !stream->source->settings.ignore_zeros)
                return error_set(
                        error, -EBADMSG,
                        "%s has no end marker, so it may be truncated; if it is whole, use --ignore-zeros",
                        stream->name);
        return 0;
}

/* Returns 1, or 0 at the end. */
static int read_header(Tar *tar, Error *error) {
        const Libarchive *library = &tar->library;

        C_LOCALE_SCOPE();

        int r = library->archive_read_next_header(tar->archive, &tar->entry.header);

        /* This is how libarchive says that it has left a name's bytes alone. */
        if (r == ARCHIVE_WARN &&
            strstr(library->archive_error_string(tar->archive) ?: "", "can't be converted"))
                r = ARCHIVE_OK;
        if (r != ARCHIVE_OK && r != ARCHIVE_EOF)
                return fail(tar, error);

        uint64_t expected = TAKE_VALUE(tar->next_header, 0);
        if (expected != 0 && expected != (uint64_t) library->archive_read_header_position(tar->archive))
                return error_set(error, -EBADMSG,
                                 "%s is damaged: the file that ends at byte %" PRIu64 " has two sizes",
                                 tar->stream.name, expected);
        if (r == ARCHIVE_EOF)
                return check_end(tar, error);

        tar->entry.name = library->archive_entry_pathname(tar->entry.header) ?: "";
        return 1;
}

static int next_file(Tar *tar, Node **ret, Error *error) {
        int r;

        while ((r = read_header(tar, error)) > 0) {
                r = tar_entry_add(&tar->entry, ret, error);
                if (r < 0)
                        return error_prefix(error, r, "%s: %s", tar->stream.name, tar->entry.name);
                if (r > 0)
                        return place_content(tar, (*ret)->inode, error) ?: 1;
        }
        return r;
}

/* What has been served, and the rest of the input at the rate at which it has expanded so far. */
static void estimate_total(const Tar *tar, const Inode *next) {
        const TarStream *stream = &tar->stream;
        double size = (double) tar_stream_file_size(stream) / stream->raw_position * stream->position;
        double rest = size - position_of(tar);

        stream->source->report->bytes_total =
                stream->source->bytes_queued + (rest > next->file.size ? (uint64_t) rest : next->file.size);
}

static int next_for_source(SourceInput *input, Node **ret, Error *error) {
        Tar *tar = CONTAINER_OF(input, Tar, input);

        int r = next_file(tar, ret, error);
        if (r > 0 && tar->stream.is_file)
                estimate_total(tar, (*ret)->inode);
        return r;
}

static la_ssize_t feed(_unused_ struct archive *archive, void *stream, const void **ret) {
        ssize_t size = tar_stream_read(stream, ret);

        return size < 0 ? ARCHIVE_FATAL : size;
}

static la_int64_t skip(_unused_ struct archive *archive, void *stream, la_int64_t size) {
        return tar_stream_skip(stream, size);
}

static int open_archive(Tar *tar, Error *error) {
        const Libarchive *library = &tar->library;

        if (tar_stream_open(&tar->stream) < 0)
                return error_move(error, &tar->stream.error);
        tar->in_place = host_file_content(tar->stream.fd, tar->stream.name, &tar->stream.status);

        tar->archive = library->archive_read_new();
        if (!tar->archive || library->archive_read_support_format_tar(tar->archive) != ARCHIVE_OK)
                return error_oom(error);
        if (tar->stream.source->settings.ignore_zeros &&
            library->archive_read_set_options(tar->archive, "tar:read_concatenated_archives") != ARCHIVE_OK)
                return error_set(error, -EOPNOTSUPP, "this libarchive cannot do --ignore-zeros");

        if (library->archive_read_open2(tar->archive, &tar->stream, NULL, feed, skip, NULL) == ARCHIVE_OK)
                return 0;
        return error_move(error, &tar->stream.error)
                       ?: error_set(error, -EBADMSG,
                                    "%s does not hold a tar, or its first header is damaged",
                                    tar->stream.name);
}

static int add_tar(Source *source, Node *top, int fd, const char *name, Tar **ret, Error *error) {
        Tar *tar = *ret = malloc(sizeof(*tar));
        if (!tar)
                return error_oom(error);

        *tar = (Tar){
                .input = { .free = free_tar, .next = next_for_source },
                .stream = { .source = source, .library = &tar->library, .fd = fd, .name = name },
                .entry = { .source = source, .top = top, .library = &tar->library },
                .passing = { .sequential = true, .read = passing_read, .find_data = passing_find_data },
                .spool.fd = -EBADF,
        };

        int r = source_adopt(source, &tar->input, name, error);
        if (r >= 0)
                r = libarchive_load(&tar->library, error);
        return r < 0 ? r : open_archive(tar, error);
}

int source_stream_tar(Source *source, int fd, const char *name, Error *error) {
        Tar *tar;

        int r = add_tar(source, tree_root(source->tree), fd, name, &tar, error);
        if (r >= 0)
                source->stream = &tar->input;
        return r;
}

static int spool_error(const Tar *tar, int code, Error *error) {
        return error_set_errno(error, code, "cannot make a temporary copy of %s ($TMPDIR says where)",
                               tar->stream.name);
}

static int spool_file(Tar *tar, Inode *inode, Error *error) {
        uint64_t start = tar->spool_size, size = inode->file.size;

        if (tar->spool.fd < 0)
                tar->spool = host_file_content(temporary_open_scratch(NULL), tar->stream.name, NULL);
        if (tar->spool.fd < 0)
                return spool_error(tar, tar->spool.fd, error);
        if (ftruncate(tar->spool.fd, start + size) < 0)
                return spool_error(tar, -errno, error);

        for (uint64_t offset = 0;;) {
                int r = advance(tar, offset, error);
                if (r < 0)
                        return r;

                offset = MAX(offset, tar->piece.start);
                if (offset >= size)
                        break;

                const uint8_t *bytes = tar->piece.bytes + (offset - tar->piece.start);
                ssize_t n = pwrite(tar->spool.fd, bytes, MIN(tar->piece.end, size) - offset, start + offset);
                if (n < 0)
                        return spool_error(tar, -errno, error);
                offset += n;
        }

        tar->spool_size += size;
        inode->file.content.provider = &tar->spool.provider;
        inode->file.content.offset = start;
        return 0;
}

int source_add_layer_tar(Source *source, Node *top, int fd, const char *name, Error *error) {
        Node *node;
        Tar *tar;

        int r = add_tar(source, top, fd, name, &tar, error);
        while (r >= 0 && (r = next_file(tar, &node, error)) > 0)
                if (node->inode->file.content.provider->sequential)
                        r = spool_file(tar, node->inode, error);
        return r;
}
