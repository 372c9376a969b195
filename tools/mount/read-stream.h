/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Follows one program that reads in order, and says what to fetch for it. The order is the inode table's,
 * which packers write as a walk of the tree meets the files.
 *
 * What has been stored is read without our knowing, so the first range of each window is held back as a
 * marker. Its read shows that the program is still coming, and opens the next window. It also keeps the
 * program away from the ranges behind it, and only those are stored: a store that meets a read waits for it
 * uninterruptibly, which would be for ever if SIGKILL had just ended the threads that answer. */

#include "image/image.h"

typedef struct ReadRange {
        ImageInode file;
        uint64_t offset;
        size_t size;
} ReadRange;

/* Ordered as the inode table is. */
typedef struct ReadPosition {
        uint64_t reference, offset;
} ReadPosition;

/* All zeros is a stream that expects nothing. */
typedef struct ReadStream {
        Image *image;
        ReadPosition first, furthest; /* of its reads */
        ReadRange next;               /* to fetch; empty if nothing follows */

        ReadPosition marker;
        bool has_marker;
        unsigned n_markers_hit; /* in a row; a program that skips files may skip a marker too */

        /* The window grows with what is read, so a wrong guess costs little beside what was wanted. */
        uint64_t window, window_left;
} ReadStream;

size_t read_stream_range_size(const Image *image);

/* After a read that belongs to no stream. It fetches nothing until a second one follows. */
void read_stream_start(ReadStream *stream, Image *image, const ReadRange *read);

bool read_stream_expects(const ReadStream *stream, const ReadRange *read);

/* Returns whether the read goes through the marker. */
bool read_stream_follow(ReadStream *stream, const ReadRange *read);

/* Returns false when the window is used up. */
bool read_stream_take(ReadStream *stream, ReadRange *ret);

/* For a range that was taken and is ready. If it may not be stored, it may become the marker. */
bool read_stream_may_store(ReadStream *stream, const ReadRange *range);

/* Fetches no more until the program comes to a range that was taken in vain. */
void read_stream_pause_at(ReadStream *stream, const ReadRange *range);

/* Whether a range lies between the first read and the furthest. */
bool read_stream_has_passed(const ReadStream *stream, const ReadRange *range);
void read_stream_forget_past(ReadStream *stream);
