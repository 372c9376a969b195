/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mount/stream.h"

#define PIECE_SIZE_MIN KIB(128)
#define WINDOW_MAX MIB(4)      /* two of them must fit into the image's cache */
#define PIECE_COST_MIN KIB(16) /* bounds the number of small files in a window */
#define SKIPPED_INODES_MAX 256 /* in a row, that have no content */
#define GATES_FOR_TRUST 5

/* The kernel reads ahead within a file too, in several requests that may arrive in any order. */
#define KERNEL_REACH KIB(512)

size_t stream_piece_size(const Image *image) {
        return MAX(image_info(image)->super.block_size, PIECE_SIZE_MIN);
}

static Place place_of(const Piece *piece) {
        return (Place){ piece->file.reference, piece->offset };
}

static Place last_place_of(const Piece *piece) {
        return (Place){ piece->file.reference, piece->offset + MAX(piece->size, 1U) - 1 };
}

static bool is_before(Place a, Place b) {
        return a.reference != b.reference ? a.reference < b.reference : a.offset < b.offset;
}

static bool is_well_before(Place a, Place b) {
        return is_before((Place){ a.reference, a.offset + KERNEL_REACH }, b);
}

static uint64_t cost_of(const Piece *piece) {
        return MAX(piece->size, PIECE_COST_MIN);
}

/* Damage ends the search like the table's end, and is left for a real read to report. */
static bool find_next_content(Image *image, ImageInode *inode) {
        for (unsigned i = 0; i <= SKIPPED_INODES_MAX && image_inode_after(image, inode, inode, NULL) > 0;
             i++)
                if (inode->type == INODE_FILE && inode->size > 0)
                        return true;
        return false;
}

static void move_past(Stream *stream, const Piece *piece) {
        size_t piece_size = stream_piece_size(stream->image);
        Piece next = { piece->file, ROUND_UP(piece->offset + piece->size, piece_size) };

        if (next.offset >= next.file.size) {
                ImageInode file = next.file;

                if (find_next_content(stream->image, &file))
                        next = (Piece){ file };
        }
        next.size = next.offset < next.file.size ? MIN(next.file.size - next.offset, piece_size) : 0;
        stream->next = next;
}

void stream_start(Stream *stream, Image *image, const Piece *read) {
        *stream = (Stream){ .image = image, .first = place_of(read), .furthest = last_place_of(read) };
        move_past(stream, read);
}

bool stream_expects(const Stream *stream, const Piece *read) {
        return stream->image && !is_well_before(last_place_of(read), stream->furthest) &&
               !is_well_before(place_of(&stream->next), place_of(read));
}

static void open_window(Stream *stream, const Piece *read) {
        uint64_t used = stream->window - stream->window_left;

        stream->window = stream->window_left = MIN(stream->window + used + cost_of(read), WINDOW_MAX);
        stream->has_gate = false;
}

bool stream_follow(Stream *stream, const Piece *read) {
        Place last = last_place_of(read);
        bool has_caught_up = !is_before(last, place_of(&stream->next));
        bool is_through = stream->has_gate && !is_before(last, stream->gate);

        if (is_through && is_well_before(stream->gate, place_of(read))) {
                stream->n_gates_met = 0;
                stream->window = stream->window_left = 0;
        } else if (is_through)
                stream->n_gates_met = MIN(stream->n_gates_met + 1, GATES_FOR_TRUST);

        if (is_before(stream->furthest, last))
                stream->furthest = last;
        if (has_caught_up)
                move_past(stream, read);
        if (has_caught_up || is_through)
                open_window(stream, read);
        return is_through;
}

bool stream_take(Stream *stream, Piece *ret) {
        if (stream->window_left == 0 || stream->next.size == 0)
                return false;

        *ret = stream->next;
        move_past(stream, ret);
        stream->window_left -= MIN(stream->window_left, cost_of(ret));
        return true;
}

static void offer_gate(Stream *stream, const Piece *piece) {
        if (!stream->has_gate && is_before(stream->furthest, place_of(piece))) {
                stream->gate = place_of(piece);
                stream->has_gate = true;
        }
}

bool stream_admit(Stream *stream, const Piece *piece) {
        offer_gate(stream, piece);

        /* Within the gate's own file, the kernel's reading ahead would get past it. */
        return stream->has_gate && stream->gate.reference < piece->file.reference &&
               stream->n_gates_met == GATES_FOR_TRUST;
}

void stream_pause_at(Stream *stream, const Piece *piece) {
        offer_gate(stream, piece);
        stream->window -= stream->window_left;
        stream->window_left = 0;
}

bool stream_has_passed(const Stream *stream, const Piece *piece) {
        return !is_before(place_of(piece), stream->first) && is_before(place_of(piece), stream->furthest);
}

void stream_forget_past(Stream *stream) {
        stream->first = stream->furthest;
}
