/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The bytes of a tar from a file or a pipe, decompressed if need be. stream.c says how and why. */

#include "source/digest-check.h"
#include "source/internal.h"
#include "source/layers.h"
#include "source/tar/libarchive.h"
#include "tar/header.h"

typedef struct TarStream {
        const Source *source;
        const Libarchive *library;
        int fd;
        const char *name;

        bool is_file; /* a regular file, which is read by offset; its position is left alone */
        bool is_blob, is_compressed, is_zstd;
        struct stat status;
        uint64_t start, size; /* of the tar in a regular file */
        DigestCheck digest, diff_id;

        /* The input as it is read, before decompression. */
        uint8_t *buffer;
        size_t n_buffered;     /* what the last read put there */
        bool peeked;           /* that was read to identify the input, and is still to be handed out */
        size_t read_size;      /* for the next read */
        uint64_t raw_position; /* counted from `start` */

        /* A compressed input has one of these. */
        struct Gunzip *gunzip;
        struct archive *filter; /* for every compressor but gzip */

        /* Offsets in the decompressed bytes. */
        uint64_t position;
        uint64_t nonzero_end; /* past the last byte read that is not zero */
        bool ended;

        /* Failures go here, since the stream is called back by libarchive, which cannot pass them on. */
        Error error;
} TarStream;

/* The caller has set the first four fields, and zeroed the rest. */
int tar_stream_open(TarStream *stream, const TarInput *input);
void tar_stream_done(TarStream *stream);

/* Returns the size of the next piece, which stays valid until the next call, or 0 at the end. */
ssize_t tar_stream_read(TarStream *stream, const void **ret);

/* Skips up to `size` bytes without reading them, and returns how many: 0 if the stream may not skip. */
uint64_t tar_stream_skip(TarStream *stream, uint64_t size);

/* Like tar_stream_read(), but skips the bytes and returns as many meaningless ones. The stream must be
 * allowed to, and have `size` bytes left. */
ssize_t tar_stream_read_filler(TarStream *stream, uint64_t size, const void **ret);

static inline bool tar_stream_is_seekable(const TarStream *stream) {
        return stream->is_file && !stream->is_compressed;
}

static inline bool tar_stream_may_skip(const TarStream *stream) {
        return tar_stream_is_seekable(stream) && !stream->digest.expected && !stream->diff_id.expected;
}

int tar_stream_cut_short(const TarStream *stream, Error *error);
