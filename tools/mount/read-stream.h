/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Predicts what one program will read next, and decides what may be pushed into the page cache for it. This
 * is the policy alone: read-ahead.c has the threads and the lock.
 *
 * Prediction. Packers write the inode table in the order of a walk of the tree, and programs such as tar, cp
 * and grep read in that order too. So the content of all files is taken as one sequence, ordered by
 * inode reference and then by offset. A stream is a run of reads that move forward through it. The stream
 * hands out the ranges that follow, a window of bytes at a time. The window starts at the size of one read
 * and about doubles each time, so a wrong guess costs little beside what was wanted.
 *
 * The marker. A range that was pushed ("stored", in FUSE's terms) is read from the page cache, and we hear
 * nothing of that read. So, much as in Linux's own read-ahead, the first range of each window is a marker:
 * it is expanded but not stored. Its read shows that the program is still coming, and opens the next window.
 *
 *         ... read so far | marker | rest of its file | later files ... | next
 *                           not stored                  stored
 *
 * The hazard. A store that meets a read of the same page waits for it, uninterruptibly. If SIGKILL has just
 * ended the threads that would answer that read, the process can never exit. Stores must therefore keep
 * clear of the program, and the marker is the barrier, since the program cannot pass it without asking us:
 *
 * - Only files after the marker's file are stored.
 * - The marker's read is answered only once the stores under way have returned; see read-ahead.c.
 * - Nothing is stored until the program has hit several markers in a row, since one that skips files
 *   may skip the barrier too.
 *
 * sqfsd-design(7) says what risk remains. */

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
        ReadPosition first, furthest; /* the span of the reads so far */
        ReadRange next;               /* the next to hand out; empty if nothing follows */

        ReadPosition marker;
        bool has_marker;
        unsigned n_markers_hit; /* in a row */

        uint64_t window, window_left; /* bytes: its size, and how much is still to be handed out */
} ReadStream;

/* The most that one range holds: a whole number of blocks. */
size_t read_stream_range_size(const Image *image);

/* After a read that belongs to no stream. It fetches nothing until a second one follows. */
void read_stream_start(ReadStream *stream, Image *image, const ReadRange *read);

/* Whether a read lies, roughly, between the furthest one so far and the next range. */
bool read_stream_expects(const ReadStream *stream, const ReadRange *read);

/* For an expected read, which may open a new window. Returns whether it is at or past the marker. */
bool read_stream_follow(ReadStream *stream, const ReadRange *read);

/* Hands out the next range to expand. Returns false when the window is used up. */
bool read_stream_take(ReadStream *stream, ReadRange *ret);

/* For a range that has been expanded. If the window has no marker yet, the range becomes that. */
bool read_stream_may_store(ReadStream *stream, const ReadRange *range);

/* For a range that was taken but is of no use: closes the window until the program reads the marker, which
 * is this range unless there is one already. */
void read_stream_pause_at(ReadStream *stream, const ReadRange *range);

/* Whether a range lies between the first read and the furthest. */
bool read_stream_has_passed(const ReadStream *stream, const ReadRange *range);

/* Empties that span, for when its pages may have left the page cache. */
void read_stream_forget_past(ReadStream *stream);
