/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The bytes of a tar, decompressed. This lies below libarchive's tar reader, which would pass a wrong gzip
 * checksum and never look past the end marker. */

#include "source/internal.h"
#include "source/tar/libarchive.h"
#include "tar/header.h"

typedef struct TarStream {
        const Source *source;
        const Libarchive *library;
        int fd;
        const char *name;

        /* A regular file is read from where its position was, and the position is left alone. */
        bool is_file, is_compressed;
        struct stat status;
        uint64_t start;

        uint8_t *buffer;
        size_t n_peeked, read_size;
        uint64_t raw_position;

        struct Gunzip *gunzip;
        struct archive *filter; /* for every other compressor */

        uint64_t position;    /* in the decompressed bytes */
        uint64_t nonzero_end; /* past the last byte seen that is not zero */
        bool ended;

        /* Failures go here, since they must cross libarchive to reach the caller. */
        Error error;
} TarStream;

/* The caller has set the first four fields, and zeroed the rest. */
int tar_stream_open(TarStream *stream);
void tar_stream_done(TarStream *stream);

/* Returns the size of the next piece, which stays valid until the next call, or 0 at the end. */
ssize_t tar_stream_read(TarStream *stream, const void **ret);

/* Returns how much it could skip without reading. */
uint64_t tar_stream_skip(TarStream *stream, uint64_t size);

static inline bool tar_stream_is_seekable(const TarStream *stream) {
        return stream->is_file && !stream->is_compressed;
}

/* Of a regular file. */
static inline uint64_t tar_stream_file_size(const TarStream *stream) {
        return stream->status.st_size - stream->start;
}

int tar_stream_cut_short(const TarStream *stream, Error *error);
