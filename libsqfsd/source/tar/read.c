/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a tar in one pass, from start to end.
 *
 * A tar has no index and may come through a pipe, yet the packer is fastest when several threads read files
 * at once. libarchive parses the headers, from the bytes that stream.c supplies. Each file's content then
 * gets one of two providers:
 *
 *   in_place   In an uncompressed tar file, content that is not sparse is skipped now, and read later by
 *              offset, on any thread.
 *   streamed   Any other content comes from libarchive, so it must be read before the next header is.
 *
 * The provider never shows in the image: a tar gives the same files in the same order, or an error, whether
 * it is a file or a pipe. libarchive alone would accept a tar that is cut between two members or that goes
 * on after its end marker; check_end() refuses both.
 *
 * A blob of a container image is known to be whole by its size and digest. It may end with its last file's
 * content, as umoci's can, and container runtimes take that. */

#include <string.h>

#include "source/tar/read.h"
#include "source/tar/stream.h"

/* A run of the current file's data. What lies between two of them is a hole. */
typedef struct TarExtent {
        const uint8_t *bytes;
        uint64_t start, end;
} TarExtent;

struct TarReader {
        Libarchive library;
        TarStream stream;
        struct archive *archive;
        TarEntry entry;

        /* The file whose content comes before the next header, and the last extent that libarchive gave. */
        bool has_content, is_sparse;
        uint64_t size;
        TarExtent extent;

        HostFileContent in_place;
        uint64_t in_place_end; /* in the stream, of the last content that was left in place */

        ContentProvider streamed;

        uint64_t content_end; /* in the stream, of the last content that was taken and is not sparse */
        bool padded;
};

TarReader *tar_reader_free(TarReader *tar) {
        if (!tar)
                return NULL;

        if (tar->archive)
                (void) tar->library.archive_read_free(tar->archive);
        tar_stream_done(&tar->stream);
        free(tar);
        return NULL;
}

/* How much of the decompressed tar libarchive has consumed. The stream has read further ahead. */
static uint64_t position_of(const TarReader *tar) {
        return tar->library.archive_filter_bytes(tar->archive, 0);
}

/* Explains a failure of libarchive. A failure or the end of the stream below it is the better explanation.
 */
static int read_error(TarReader *tar, Error *error) {
        const char *cause = tar->library.archive_error_string(tar->archive);

        if (tar->stream.error.code != 0)
                return error_move(error, &tar->stream.error);
        if (tar->stream.ended)
                return tar_stream_cut_short(&tar->stream, error);
        return error_set(error, -EBADMSG, "%s is damaged near byte %" PRIu64 " of the tar: %s",
                         tar->stream.name, position_of(tar), cause ?: "bad header");
}

/* A member can state the size of its file and of its stored content apart, in records that no checksum
 * covers. Where they disagree, libarchive would drop data or leave a gap without a word. */
static int size_error(const TarReader *tar, Error *error) {
        return error_set(error, -EBADMSG, "%s: %s: %s", tar->stream.name, tar->entry.name,
                         tar->is_sparse ? "its map of holes is damaged"
                                        : "its header is damaged: the file has two sizes");
}

/* Moves on to the first extent that ends after `offset`. Past the last one, `tar->extent` starts at
 * UINT64_MAX, so the rest of the file reads as a hole. */
static int seek_extent(TarReader *tar, uint64_t offset, Error *error) {
        while (tar->extent.end <= offset) {
                const void *bytes;
                la_int64_t start;
                size_t size;

                int r = tar->library.archive_read_data_block(tar->archive, &bytes, &size, &start);
                if (r == ARCHIVE_EOF) {
                        if (!tar->is_sparse && tar->extent.end != tar->size)
                                return size_error(tar, error);
                        tar->extent = (TarExtent){ NULL, UINT64_MAX, UINT64_MAX };
                } else if (r != ARCHIVE_OK)
                        return read_error(tar, error);
                else if (size > 0) {
                        TarExtent next = { bytes, start, (uint64_t) start + size };
                        bool in_order = tar->is_sparse ? next.start >= tar->extent.end
                                                       : next.start == tar->extent.end;

                        if (!in_order || next.start > tar->size || next.end > tar->size)
                                return size_error(tar, error);
                        tar->extent = next;
                }
        }
        return 0;
}

static int streamed_read(ContentProvider *provider,
                         _unused_ ContentHandle *handle,
                         uint64_t offset,
                         void *bytes,
                         size_t size,
                         Error *error) {
        TarReader *tar = CONTAINER_OF(provider, TarReader, streamed);
        const TarExtent *extent = &tar->extent;
        uint8_t *out = bytes;

        for (uint64_t end = offset + size, n; offset < end; offset += n, out += n) {
                int r = seek_extent(tar, offset, error);
                if (r < 0)
                        return r;

                n = MIN(end, offset < extent->start ? extent->start : extent->end) - offset;
                if (offset < extent->start)
                        memset(out, 0, n);
                else
                        memcpy(out, extent->bytes + (offset - extent->start), n);
        }
        return 0;
}

static int streamed_find_data(
        ContentProvider *provider, ContentHandle *handle, uint64_t offset, uint64_t *ret, Error *error) {
        TarReader *tar = CONTAINER_OF(provider, TarReader, streamed);

        int r = seek_extent(tar, offset, error);
        *ret = CLAMP(tar->extent.start, offset, handle->inode->file.size);
        return r;
}

uint64_t tar_reader_offset(const TarReader *tar) {
        return tar->stream.start + position_of(tar);
}

const HostFileContent *tar_reader_file(const TarReader *tar) {
        return tar->stream.is_file ? &tar->in_place : NULL;
}

int tar_reader_take_content(TarReader *tar, Inode *inode, Error *error) {
        Content *content = &inode->file.content;
        uint64_t position = position_of(tar);

        tar->extent = (TarExtent){};
        tar->has_content = true;
        tar->size = inode->file.size;
        tar->is_sparse = content->has_holes = tar->library.archive_entry_sparse_count(tar->entry.header) > 0;
        tar->content_end = tar->is_sparse ? 0 : position + tar->size;
        if (content->has_holes || !tar_stream_is_seekable(&tar->stream)) {
                content->provider = &tar->streamed;
                return 0;
        }
        if (inode->file.size > tar->stream.size - position)
                return tar_stream_cut_short(&tar->stream, error);

        content->provider = &tar->in_place.provider;
        content->offset = tar_reader_offset(tar);
        if (tar_stream_may_skip(&tar->stream))
                tar->in_place_end = tar->content_end;
        return 0;
}

static int check_end_of_blob(TarReader *tar, Error *error) {
        TarStream *stream = &tar->stream;
        uint64_t end = position_of(tar);
        const void *bytes;

        while (!stream->ended)
                if (tar_stream_read(stream, &bytes) < 0)
                        return read_error(tar, error);

        if (tar->content_end > stream->position)
                return tar_stream_cut_short(stream, error);
        if (stream->nonzero_end > end)
                return report_warn(stream->source->report, "after-end-marker",
                                   "what follows a layer's end marker is left out", stream->name, error);
        return 0;
}

/* Only zeros may follow the end marker. Reading them all also makes the decompressor verify its checksum. */
static int check_end(TarReader *tar, Error *error) {
        TarStream *stream = &tar->stream;
        uint64_t end = position_of(tar);
        const void *bytes;

        while (!stream->ended && stream->nonzero_end <= end)
                if (tar_stream_read(stream, &bytes) < 0)
                        return read_error(tar, error);

        if (stream->nonzero_end > end)
                return error_set(
                        error, -EBADMSG,
                        "%s goes on after the tar's end marker; if it is several tars joined, use --ignore-zeros",
                        stream->name);
        /* libarchive consumed nothing in looking for the last header, so it met the input's end, not a
         * marker. */
        if (end == (uint64_t) tar->library.archive_read_header_position(tar->archive) &&
            !stream->source->settings.ignore_zeros)
                return error_set(
                        error, -EBADMSG,
                        "%s has no end marker, so it may be truncated; if it is whole, use --ignore-zeros",
                        stream->name);
        return 0;
}

int tar_reader_next(TarReader *tar, TarEntry **ret, Error *error) {
        const Libarchive *library = &tar->library;

        /* Whoever reads the content, all of its extents pass the checks here. */
        int r = TAKE_VALUE(tar->has_content, false) ? seek_extent(tar, tar->size, error) : 0;
        if (r < 0)
                return r;

        C_LOCALE_SCOPE();

        r = library->archive_read_next_header(tar->archive, &tar->entry.header);

        /* A pax name that is not ASCII cannot be converted to the C locale. libarchive then keeps its bytes,
         * which is what we want, and warns with EILSEQ. Its other warnings mean damage, and have other
         * codes. */
        if (r == ARCHIVE_WARN && library->archive_errno(tar->archive) == EILSEQ)
                r = ARCHIVE_OK;
        if (r != ARCHIVE_OK && r != ARCHIVE_EOF)
                return read_error(tar, error);
        if (r == ARCHIVE_EOF)
                return tar->stream.is_blob ? check_end_of_blob(tar, error) : check_end(tar, error);

        tar->entry.name = library->archive_entry_pathname(tar->entry.header) ?: "";
        *ret = &tar->entry;
        return 1;
}

/* The unread input, times the compression ratio so far. */
uint64_t tar_reader_estimate_rest(const TarReader *tar) {
        const TarStream *stream = &tar->stream;
        double size = (double) stream->size / stream->raw_position * stream->position;

        return stream->is_file && size > position_of(tar) ? (uint64_t) size - position_of(tar) : 0;
}

/* Fills up a blob's last block, or gives an empty blob one. */
static ssize_t read_padding(TarReader *tar, const void **ret) {
        static const uint8_t zeros[TAR_BLOCK];
        uint64_t size = tar->stream.position;

        *ret = zeros;
        return TAKE_VALUE(tar->padded, true) ? 0 : ROUND_UP(MAX(size, 1), TAR_BLOCK) - size;
}

/* Content that is left in place is only measured for now, so libarchive gets any bytes in its stead. */
static la_ssize_t read_callback(_unused_ struct archive *archive, void *userdata, const void **ret) {
        TarReader *tar = userdata;
        TarStream *stream = &tar->stream;

        ssize_t size = stream->position < tar->in_place_end
                               ? tar_stream_read_filler(stream, tar->in_place_end - stream->position, ret)
                               : tar_stream_read(stream, ret);
        if (size == 0 && stream->is_blob)
                return read_padding(tar, ret);
        return size < 0 ? ARCHIVE_FATAL : size;
}

static la_int64_t skip_callback(_unused_ struct archive *archive, void *userdata, la_int64_t size) {
        TarReader *tar = userdata;

        return tar_stream_skip(&tar->stream, size);
}

static int open_archive(TarReader *tar, const TarInput *input, Error *error) {
        const Libarchive *library = &tar->library;

        if (tar_stream_open(&tar->stream, input) < 0)
                return error_move(error, &tar->stream.error);
        tar->in_place = host_file_content(tar->stream.fd, tar->stream.name, &tar->stream.status);

        tar->archive = library->archive_read_new();
        if (!tar->archive || library->archive_read_support_format_tar(tar->archive) != ARCHIVE_OK)
                return error_oom(error);
        if (tar->stream.source->settings.ignore_zeros &&
            library->archive_read_set_options(tar->archive, "tar:read_concatenated_archives") != ARCHIVE_OK)
                return error_set(error, -EOPNOTSUPP, "this libarchive cannot do --ignore-zeros");

        if (library->archive_read_open2(tar->archive, tar, NULL, read_callback, skip_callback, NULL) ==
            ARCHIVE_OK)
                return 0;
        return error_move(error, &tar->stream.error)
                       ?: error_set(error, -EBADMSG,
                                    "%s does not hold a tar, or its first header is damaged",
                                    tar->stream.name);
}

int tar_reader_new(Source *source, const TarInput *input, TarReader **ret, Error *error) {
        _cleanup_(tar_reader_freep) TarReader *tar = malloc(sizeof(*tar));
        if (!tar)
                return error_oom(error);

        *tar = (TarReader){
                .stream = { .source = source,
                            .library = &tar->library,
                            .fd = input->fd,
                            .name = input->name },
                .entry = { .source = source, .top = tree_root(source->tree), .library = &tar->library },
                .streamed = { .sequential = true, .read = streamed_read, .find_data = streamed_find_data },
        };

        int r = libarchive_load(&tar->library, error);
        if (r >= 0)
                r = open_archive(tar, input, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(tar);
        return 0;
}
