/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Operations on ranges of a WrapperFile. Private to this folder. */

#include "base/bytes.h"
#include "base/crc32.h"
#include "wrapper/wrapper.h"

/* A range of bytes, without `end` itself. */
typedef struct Span {
        uint64_t start, end;
} Span;

static inline bool span_contains(Span outer, Span inner) {
        return outer.start <= inner.start && inner.end <= outer.end;
}

static inline uint64_t span_size(Span span) {
        return span.end - span.start;
}

/* The first position at or after `position` that is a whole number of units from `base`, which may lie on
 * either side. The unit is a power of two. */
static inline uint64_t align_from(uint64_t position, uint64_t unit, uint64_t base) {
        return position + ((base - position) & (unit - 1));
}

static inline int
file_read(const WrapperFile *file, uint64_t offset, void *bytes, size_t size, Error *error) {
        return file->read(file->userdata, offset, bytes, size, error);
}

static inline int
file_write(const WrapperFile *file, uint64_t offset, const void *bytes, size_t size, Error *error) {
        return file->write(file->userdata, offset, bytes, size, error);
}

/* Reads the first `size` bytes of a span. Returns 1, or 0 if the span is shorter than that. */
int file_peek(const WrapperFile *file, Span span, void *bytes, size_t size, Error *error);

/* Calls `visit` on a span, piece by piece, until it returns other than 0; and returns that. */
typedef int (*PieceVisitor)(void *state, uint64_t offset, const uint8_t *bytes, size_t size, Error *error);
int file_visit(const WrapperFile *file, Span span, PieceVisitor visit, void *state, Error *error);

int file_copy(const WrapperFile *from, Span span, const WrapperFile *to, uint64_t offset, Error *error);
int file_fill(const WrapperFile *file, Span span, uint8_t byte, Error *error);

/* Moves the span's start past every byte that equals `byte`. */
int file_skip(const WrapperFile *file, Span *span, uint8_t byte, Error *error);

int file_crc32(const WrapperFile *file, Span span, uint32_t *crc, Error *error);
