/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "wrapper/file.h"
#include "base/descriptors.h"

#define PIECE_SIZE KIB(256)

int file_peek(const WrapperFile *file, Span span, void *bytes, size_t size, Error *error) {
        if (span.start > span.end || span_size(span) < size)
                return 0;

        int r = file_read(file, span.start, bytes, size, error);
        return r < 0 ? r : 1;
}

int file_visit(const WrapperFile *file, Span span, PieceVisitor visit, void *state, Error *error) {
        if (span.start >= span.end)
                return 0;

        _cleanup_free_ uint8_t *piece = malloc(MIN(span_size(span), PIECE_SIZE));
        if (!piece)
                return error_oom(error);

        for (; span.start < span.end; span.start += PIECE_SIZE) {
                size_t size = MIN(span_size(span), PIECE_SIZE);

                int r = file_read(file, span.start, piece, size, error);
                if (r >= 0)
                        r = visit(state, span.start, piece, size, error);
                if (r != 0)
                        return r;
        }
        return 0;
}

typedef struct SpanCopy {
        const WrapperFile *to;
        uint64_t offset;
} SpanCopy;

static int
copy_piece(void *state, _unused_ uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        SpanCopy *copy = state;

        int r = file_write(copy->to, copy->offset, bytes, size, error);
        copy->offset += size;
        return MIN(r, 0);
}

int file_copy(const WrapperFile *from, Span span, const WrapperFile *to, uint64_t offset, Error *error) {
        return file_visit(from, span, copy_piece, &(SpanCopy){ to, offset }, error);
}

static int
read_constant(void *byte, _unused_ uint64_t offset, void *bytes, size_t size, _unused_ Error *error) {
        memset(bytes, *(uint8_t *) byte, size);
        return 0;
}

int file_fill(const WrapperFile *file, Span span, uint8_t byte, Error *error) {
        return file_copy(&(WrapperFile){ .read = read_constant, .userdata = &byte }, span, file, span.start,
                         error);
}

typedef struct ByteRunScan {
        Span *span;
        uint8_t byte;
} ByteRunScan;

static int
scan_piece(void *state, uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        const ByteRunScan *scan = state;
        size_t n = bytes_all_equal(bytes, size, scan->byte) ? size : 0;

        while (n < size && bytes[n] == scan->byte)
                n++;
        scan->span->start = offset + n;
        return n < size;
}

int file_skip(const WrapperFile *file, Span *span, uint8_t byte, Error *error) {
        int r = file_visit(file, *span, scan_piece, &(ByteRunScan){ span, byte }, error);
        return MIN(r, 0);
}

static int
sum_piece(void *crc, _unused_ uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        *(uint32_t *) crc = crc32_add(*(uint32_t *) crc, bytes, size);
        return 0;
}

int file_crc32(const WrapperFile *file, Span span, uint32_t *crc, Error *error) {
        return file_visit(file, span, sum_piece, crc, error);
}

int file_read_descriptor(void *userdata, uint64_t offset, void *bytes, size_t size, Error *error) {
        const NamedDescriptor *file = userdata;

        int r = pread_all(file->fd, bytes, size, offset);
        if (r == -ENODATA)
                return error_set(error, r, "%s: the file shrank while it was read", file->name);
        return r < 0 ? error_set_errno(error, r, "%s: cannot read", file->name) : 0;
}
