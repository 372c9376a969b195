/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A gzip stream (RFC 1952) of one or more members. It is written back as one member, under the first one's
 * header. zlib expands it, since libdeflate cannot work piece by piece. */

#include "wrapper/gzip.h"

#if HAVE_GZIP
#include <zlib.h>

#define HEADER_SIZE 10
#define TRAILER_SIZE 8
#define FIELD_FLAGS 3
#define FIELD_EFFORT 8
#define FLAG_HEADER_CRC 0x02
#define FLAG_EXTRA 0x04
#define EFFORT_BEST 2
#define EFFORT_FASTEST 4

/* The extra field has at most 64K. The rest is for the name and the comment. */
#define HEADER_SIZE_LIMIT KIB(128)
#define PIECE_SIZE KIB(128)

/* Deflate expands up to a thousandfold, so a small file could keep us busy until the budget is spent. A disk
 * image has much empty space too, but after its data. sqfsctl(1) states these. */
#define EXPANSION_FREE MIB(512)
#define EXPANSION_RATIO 200

typedef struct GzipReader {
        const ContainerProbe *probe;
        Container *container;
        z_stream stream;
        gz_header fields;
        uint64_t read_end; /* of the bytes that the stream has been given */
        uint8_t input[PIECE_SIZE], output[PIECE_SIZE];
} GzipReader;

static GzipReader *gzip_reader_free(GzipReader *reader) {
        if (reader) {
                (void) inflateEnd(&reader->stream);
                container_free(reader->container);
                free(reader);
        }
        return NULL;
}
DEFINE_CLEANUP(GzipReader *, gzip_reader_free);

static uint64_t position(const GzipReader *reader) {
        return reader->read_end - reader->stream.avail_in;
}

/* Has at least `size` bytes ready, unless the file ends first. */
static int refill(GzipReader *reader, size_t size, Error *error) {
        const WrapperFile file = cancelable_file(&reader->probe->file);
        uint64_t start = position(reader);

        if (reader->stream.avail_in >= size)
                return 0;

        reader->stream.next_in = reader->input;
        reader->stream.avail_in = MIN(reader->probe->region.end - start, PIECE_SIZE);
        reader->read_end = start + reader->stream.avail_in;
        return file_read(&file, start, reader->input, reader->stream.avail_in, error);
}

/* Returns 1 at the end of a member, whose CRC and length zlib has then checked. With Z_BLOCK it also stops
 * after the header. */
static int expand_piece(GzipReader *reader, int flush, Error *error) {
        z_stream *stream = &reader->stream;

        int r = refill(reader, 1, error);
        if (r < 0)
                return r;

        stream->next_out = reader->output;
        stream->avail_out = PIECE_SIZE;
        int result = inflate(stream, flush);
        if (result == Z_MEM_ERROR)
                return error_oom(error);
        if (result == Z_BUF_ERROR)
                return error_set(error, -EBADMSG, "the gzip stream is cut short");
        if (result != Z_OK && result != Z_STREAM_END)
                return error_set(error, -EBADMSG, "the gzip stream is damaged: %s",
                                 stream->msg ?: "invalid data");

        uint64_t n_read = position(reader) - reader->probe->region.start;
        if (reader->container->size > EXPANSION_FREE + n_read * EXPANSION_RATIO)
                return error_set(error, -EFBIG,
                                 "it expands to more than the limit of %" PRIu64
                                 " MiB and %u times its size; take it out of its gzip wrapper first",
                                 EXPANSION_FREE >> 20, EXPANSION_RATIO);

        r = container_append(reader->container, reader->probe->budget, reader->output,
                             PIECE_SIZE - stream->avail_out, error);
        return r < 0 ? r : result == Z_STREAM_END;
}

static int read_header(GzipReader *reader, Buffer *header, Error *error) {
        const WrapperFile file = cancelable_file(&reader->probe->file);
        uint64_t start = position(reader);

        (void) inflateGetHeader(&reader->stream, &reader->fields);
        while (!reader->fields.done) {
                int r = expand_piece(reader, Z_BLOCK, error);
                if (r < 0)
                        return r;
                if (position(reader) - start > HEADER_SIZE_LIMIT)
                        return error_set(error, -EBADMSG, "the gzip stream's header does not end");
        }

        if (array_reserve(header, position(reader) - start) < 0)
                return error_oom(error);
        header->n = position(reader) - start;
        return file_read(&file, start, header->items, header->n, error);
}

static int read_members(GzipReader *reader, Error *error) {
        z_stream *stream = &reader->stream;

        int r = read_header(reader, reader->container->state, error);
        while (r >= 0) {
                r = expand_piece(reader, Z_NO_FLUSH, error);
                if (r <= 0)
                        continue;

                r = refill(reader, GZIP_MAGIC_SIZE, error);
                if (stream->avail_in < GZIP_MAGIC_SIZE || !gzip_has_magic(stream->next_in))
                        break;
                (void) inflateReset(stream);
        }
        return r;
}

/* The size of an extra field in which bgzip or dictzip index the old stream, or 0. */
static size_t index_size(const Buffer *header) {
        const uint8_t *extra = header->items + HEADER_SIZE;

        if (!(header->items[FIELD_FLAGS] & FLAG_EXTRA) || peek_le16(extra) < 2 ||
            (memcmp(extra + 2, "BC", 2) != 0 && memcmp(extra + 2, "RA", 2) != 0))
                return 0;
        return 2 + peek_le16(extra);
}

static int write_header(const Buffer *header, ContainerWrite *write, Error *error) {
        Span rest = { HEADER_SIZE + index_size(header), header->n };
        uint8_t fixed[HEADER_SIZE];

        memcpy(fixed, header->items, sizeof(fixed));
        if (rest.start > HEADER_SIZE) {
                rest.end -= fixed[FIELD_FLAGS] & FLAG_HEADER_CRC ? 2 : 0;
                fixed[FIELD_FLAGS] &= ~(FLAG_EXTRA | FLAG_HEADER_CRC);
        }

        int r = file_write(&write->output, write->offset, fixed, sizeof(fixed), error);
        if (r >= 0 && span_size(rest) > 0)
                r = file_write(&write->output, write->offset + sizeof(fixed), header->items + rest.start,
                               span_size(rest), error);
        write->offset += sizeof(fixed) + span_size(rest);
        return r;
}

static int
gzip_write(const Container *container, const ContainerWrite *write, uint64_t *ret_size, Error *error) {
        const Buffer *header = container->state;
        uint8_t effort = header->items[FIELD_EFFORT], trailer[TRAILER_SIZE];
        int level = effort == EFFORT_BEST ? 9 : effort == EFFORT_FASTEST ? 1 : 6;
        ContainerWrite body = *write;
        uint64_t size = 0;
        uint32_t crc = 0;

        int r = write_header(header, &body, error);
        if (r >= 0)
                r = write->deflate(&body, level, &size, error);
        if (r >= 0)
                r = file_crc32(&write->content, (Span){ 0, write->size }, &crc, error);
        if (r < 0)
                return r;

        poke_le32(trailer, crc);
        poke_le32(trailer + 4, write->size);
        *ret_size = body.offset + size + sizeof(trailer) - write->offset;
        return file_write(&write->output, body.offset + size, trailer, sizeof(trailer), error);
}

static uint64_t gzip_outer_offset(const Container *container, uint64_t offset) {
        return container->stored.start + offset;
}

static void free_header(void *header) {
        array_donep(header);
        free(header);
}

static const ContainerType container_gzip = {
        .name = "gzip",
        .outer_offset = gzip_outer_offset,
        .write = gzip_write,
        .free_state = free_header,
};

int gzip_open(const ContainerProbe *probe, Container **ret, uint64_t *ret_end, Error *error) {
        _cleanup_(gzip_reader_freep) GzipReader *reader = calloc(1, sizeof(*reader));
        _cleanup_free_ Buffer *header = calloc(1, sizeof(*header));

        *ret_end = probe->region.start;
        /* Adding 16 asks for a gzip header. */
        if (!reader || !header || inflateInit2(&reader->stream, 16 + MAX_WBITS) != Z_OK)
                return error_oom(error);
        reader->probe = probe;
        reader->read_end = probe->region.start;

        int r = container_new(&container_gzip, TAKE_PTR(header), probe, &reader->container, error);
        if (r >= 0)
                r = read_members(reader, error);
        *ret_end = position(reader);
        if (r < 0)
                return r;

        reader->container->stored = (Span){ probe->region.start, *ret_end };
        *ret = TAKE_PTR(reader->container);
        return 0;
}

#else

int gzip_open(const ContainerProbe *probe, _unused_ Container **ret, uint64_t *ret_end, Error *error) {
        *ret_end = probe->region.start;
        return error_set(error, -EOPNOTSUPP, "it is gzipped, and this build has no zlib");
}

#endif
