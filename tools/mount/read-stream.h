/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Predicts what one program will read next. This is the policy alone: read-ahead.c has the threads and the
 * lock.
 *
 * Packers write the inode table in the order of a walk of the tree, and programs such as tar, cp and grep
 * read in that order too. So the content of all files is taken as one sequence, ordered by inode reference
 * and then by offset. A stream is a run of reads that move forward through it. The stream hands out the
 * ranges that follow, a window of bytes at a time. The window starts at the size of one read and about
 * doubles each time, so a wrong guess costs little beside what was wanted.
 *
 * Much as in Linux's own read-ahead, the start of each window is a marker: its read shows that the program
 * is still coming, and opens the next window. */

#include "image/image.h"

typedef struct ReadRange {
        ImageInode file;
        uint64_t offset;
        size_t size;
} ReadRange;

/* A byte of a file, by the inode's reference and then the offset. */
typedef struct ReadPosition {
        uint64_t reference, offset;
} ReadPosition;

/* All zeros is a stream that expects nothing. */
typedef struct ReadStream {
        Image *image;
        ReadPosition furthest, marker;
        ReadRange next;               /* the next to hand out; empty if nothing follows */
        uint64_t window, window_left; /* bytes: its size, and how much is still to be handed out */
} ReadStream;

/* After a read that belongs to no stream. It fetches nothing until a second one follows. */
void read_stream_start(ReadStream *stream, Image *image, const ReadRange *read);

/* Whether a read lies, roughly, between the furthest one so far and the next range. */
bool read_stream_expects(const ReadStream *stream, const ReadRange *read);

/* For an expected read. Returns whether it has opened a new window. */
bool read_stream_follow(ReadStream *stream, const ReadRange *read);

/* Hands out the next range to expand, which lies in one block. Returns false when the window is used up. */
bool read_stream_take(ReadStream *stream, ReadRange *ret);
