/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mount/read-stream.h"

/* Two windows, the one being read and the next, must fit into the reader's block cache of 16 MiB. The other
 * numbers are round values with no recorded measurement; `./dev bench mount` shows what a change does. */
#define WINDOW_MAX MIB(4)
#define RANGE_SIZE_MIN KIB(128)
#define RANGE_COST_MIN KIB(16) /* what a small file counts as, so that a window holds at most 256 */
#define MARKERS_BEFORE_STORING 5

/* The kernel reads ahead within a file too, in several requests that may arrive in any order. Reads of one
 * file that are this close together count as being in order. */
#define KERNEL_READ_AHEAD KIB(512)

size_t read_stream_range_size(const Image *image) {
        return MAX(image_info(image)->super.block_size, RANGE_SIZE_MIN);
}

static ReadPosition start_of(const ReadRange *range) {
        return (ReadPosition){ range->file.reference, range->offset };
}

static ReadPosition last_byte_of(const ReadRange *range) {
        return (ReadPosition){ range->file.reference, range->offset + MAX(range->size, 1U) - 1 };
}

static bool is_before(ReadPosition a, ReadPosition b) {
        return a.reference != b.reference ? a.reference < b.reference : a.offset < b.offset;
}

static bool is_well_before(ReadPosition a, ReadPosition b) {
        return is_before((ReadPosition){ a.reference, a.offset + KERNEL_READ_AHEAD }, b);
}

static uint64_t cost_of(const ReadRange *range) {
        return MAX(range->size, RANGE_COST_MIN);
}

/* Sets `next` to the range after this one, in the same file or the next that has content. */
static void move_past(ReadStream *stream, const ReadRange *range) {
        size_t range_size = read_stream_range_size(stream->image);
        ReadRange next = { range->file, ROUND_UP(range->offset + range->size, range_size) };

        if (next.offset >= next.file.size) {
                ImageInode file = next.file;

                if (image_next_content(stream->image, &file))
                        next = (ReadRange){ file };
        }
        next.size = next.offset < next.file.size ? MIN(next.file.size - next.offset, range_size) : 0;
        stream->next = next;
}

void read_stream_start(ReadStream *stream, Image *image, const ReadRange *read) {
        *stream = (ReadStream){ .image = image, .first = start_of(read), .furthest = last_byte_of(read) };
        move_past(stream, read);
}

bool read_stream_expects(const ReadStream *stream, const ReadRange *read) {
        return stream->image && !is_well_before(last_byte_of(read), stream->furthest) &&
               !is_well_before(start_of(&stream->next), start_of(read));
}

/* Grows by what was handed out of the old window, so it doubles only if that was used up. */
static void open_window(ReadStream *stream, const ReadRange *read) {
        uint64_t used = stream->window - stream->window_left;

        stream->window = stream->window_left = MIN(stream->window + used + cost_of(read), WINDOW_MAX);
        stream->has_marker = false;
}

bool read_stream_follow(ReadStream *stream, const ReadRange *read) {
        ReadPosition last = last_byte_of(read);
        bool has_caught_up = !is_before(last, start_of(&stream->next));
        bool reaches_marker = stream->has_marker && !is_before(last, stream->marker);

        /* A program that jumped over the marker starts again from a small window, and without stores. */
        if (reaches_marker && is_well_before(stream->marker, start_of(read))) {
                stream->n_markers_hit = 0;
                stream->window = stream->window_left = 0;
        } else if (reaches_marker)
                stream->n_markers_hit = MIN(stream->n_markers_hit + 1, MARKERS_BEFORE_STORING);

        if (is_before(stream->furthest, last))
                stream->furthest = last;
        if (has_caught_up)
                move_past(stream, read);
        if (has_caught_up || reaches_marker)
                open_window(stream, read);
        return reaches_marker;
}

bool read_stream_take(ReadStream *stream, ReadRange *ret) {
        if (stream->window_left == 0 || stream->next.size == 0)
                return false;

        *ret = stream->next;
        move_past(stream, ret);
        stream->window_left -= MIN(stream->window_left, cost_of(ret));
        return true;
}

static void set_marker_if_none(ReadStream *stream, const ReadRange *range) {
        if (!stream->has_marker && is_before(stream->furthest, start_of(range))) {
                stream->marker = start_of(range);
                stream->has_marker = true;
        }
}

bool read_stream_may_store(ReadStream *stream, const ReadRange *range) {
        set_marker_if_none(stream, range);

        /* The marker is no barrier within its own file, where the kernel reads ahead by itself. */
        return stream->has_marker && stream->marker.reference < range->file.reference &&
               stream->n_markers_hit == MARKERS_BEFORE_STORING;
}

void read_stream_pause_at(ReadStream *stream, const ReadRange *range) {
        set_marker_if_none(stream, range);
        stream->window -= stream->window_left;
        stream->window_left = 0;
}

bool read_stream_has_passed(const ReadStream *stream, const ReadRange *range) {
        return !is_before(start_of(range), stream->first) && is_before(start_of(range), stream->furthest);
}

void read_stream_forget_past(ReadStream *stream) {
        stream->first = stream->furthest;
}
