/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/tails.h"

void tails_done(TailIndex *tails) {
        hashmap_done(&tails->owners);
}

/* Where the next stored tail of this size and hash lies, or NULL after the last. */
static const Location *next_candidate(const TailIndex *tails, const FilePiece *piece, size_t *cursor) {
        const Inode *owner;

        if (!file_is_deduplicated(piece->inode, tails->pipeline->settings))
                return NULL;

        while ((owner = VALUE_TO_PTR(hashmap_next(&tails->owners, piece->hash, cursor))))
                if (file_tail_size(owner, tails->pipeline->settings) == piece->size)
                        return &owner->file.location;
        return NULL;
}

void tails_prefetch(TailIndex *tails, const FilePiece *piece) {
        const Location *candidate = next_candidate(tails, piece, &(size_t){ 0 });

        if (candidate)
                read_back_prefetch(tails->read_back, FRAGMENT_BLOCK_ID(candidate->fragment));
}

static int close_fragment(OpenFragment *fragment, PackBatch *batch, Error *error) {
        AppendItem item = {
                .type = APPEND_FRAGMENT,
                .index = fragment->index,
                .plain = fragment->bytes,
                .size = TAKE_VALUE(fragment->size, 0),
        };

        return item.size > 0 && array_append(&batch->items, item) < 0 ? error_oom(error) : 0;
}

static int add_tail(TailIndex *tails, PackBatch *batch, const FilePiece *piece, Error *error) {
        OpenFragment *fragment = &tails->open[piece->slot];
        int r = 0;

        if (fragment->size + piece->size > tails->pipeline->block_size)
                r = close_fragment(fragment, batch, error);
        if (r >= 0 && fragment->size == 0) {
                r = data_area_add_fragment(tails->pipeline->area, &fragment->index, error);
                if (r >= 0)
                        r = read_back_add_fragment(tails->read_back, FRAGMENT_BLOCK_ID(fragment->index),
                                                   &fragment->bytes, error);
        }
        if (r < 0)
                return r;

        fragment_add_tail(fragment, piece->inode, piece->bytes, piece->size);

        if (file_is_deduplicated(piece->inode, tails->pipeline->settings) &&
            hashmap_add(&tails->owners, piece->hash, PTR_TO_VALUE(piece->inode)) < 0)
                return error_oom(error);
        return 0;
}

int tails_decide(TailIndex *tails, PackBatch *batch, const FilePiece *piece, Error *error) {
        const Location *candidate;

        for (size_t cursor = 0; (candidate = next_candidate(tails, piece, &cursor));) {
                int r = read_back_equals(tails->read_back, FRAGMENT_BLOCK_ID(candidate->fragment),
                                         candidate->fragment_offset, piece, error);
                if (r > 0)
                        data_area_share_tail(tails->pipeline->area, piece->inode, candidate, piece->size);
                if (r != 0)
                        return r;
        }
        return add_tail(tails, batch, piece, error);
}

int tails_flush(TailIndex *tails, PackBatch *batch, Error *error) {
        int r = 0;

        for (size_t slot = 0; r >= 0 && slot < tails->pipeline->n_slots; slot++)
                r = close_fragment(&tails->open[slot], batch, error);
        return r;
}
