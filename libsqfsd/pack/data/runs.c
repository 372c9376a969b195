/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* runs.h explains the method. */

#include "pack/data/runs.h"

/* Stands in for a size word until its block is committed. word_is_hole() is false for it. */
#define WORD_UNKNOWN (WORD_HOLE >> 1)

/* A data block, or all of a hole. */
typedef struct RunElement {
        const FilePiece *piece; /* NULL for a hole */
        uint32_t word;          /* the hole word, or WORD_UNKNOWN */
        uint64_t hash;          /* of the block's bytes, or the hole word again */
} RunElement;

/* Zeroed before the first candidate. */
typedef struct CandidateSearch {
        bool began;
        size_t cursor;
} CandidateSearch;

static bool ends_run(const RunCursor *cursor, const FilePiece *piece) {
        return piece->offset + piece->size == cursor->run_size;
}

/* Returns how many elements are complete with this piece. A hole may arrive in any number of pieces,
 * depending on how the source has it allocated, so it is complete only at the next block or at the end. */
static size_t
take_elements(const RunIndex *runs, RunCursor *cursor, const FilePiece *piece, RunElement ret[2]) {
        const PackSettings *settings = runs->pipeline->settings;
        bool is_hole = piece->type == PIECE_HOLE;
        size_t n = 0;

        if (piece->offset == 0)
                *cursor = (RunCursor){
                        .inode = piece->inode,
                        .run_size = file_run_size(piece->inode, settings),
                        .format = file_run_format(piece->inode, settings),
                        .deduplicated = file_is_deduplicated(piece->inode, settings),
                };
        if (is_hole)
                cursor->n_hole_blocks += DIV_ROUND_UP(piece->size, runs->pipeline->block_size);

        if (cursor->n_hole_blocks > 0 && (!is_hole || ends_run(cursor, piece))) {
                uint32_t word = WORD_HOLE | TAKE_VALUE(cursor->n_hole_blocks, 0);

                ret[n++] = (RunElement){ NULL, word, word };
        }
        if (!is_hole)
                ret[n++] = (RunElement){ piece, WORD_UNKNOWN, piece->hash };
        return n;
}

/* The key in `branches` of a run that would branch off the cursor's with this element. */
static uint64_t branch_key(const RunCursor *cursor, const RunElement *element) {
        uint64_t parts[] = { cursor->run_size, PTR_TO_VALUE(cursor->run), cursor->n_elements,
                             element->hash };

        return hash_bytes(parts, sizeof(parts), 0);
}

/* For a hole the answer is exact; for a block it goes by the hash. */
static bool
may_match(const RunIndex *runs, const StoredRun *run, uint32_t number, const RunElement *element) {
        size_t index = run->first_word + number;

        /* Prefetching is ahead of deciding, so it may follow a run whose later elements are not there yet.
         */
        if (index >= runs->hashes.n)
                return false;

        uint32_t word = runs->pipeline->area->words.items[index];
        if (!element->piece)
                return word == element->word;
        return !word_is_hole(word) && runs->hashes.items[index] == (uint32_t) element->hash;
}

/* The next run that may have this element after those of the cursor: first the cursor's own run, then those
 * that branch off it here. NULL after the last. */
static const StoredRun *next_candidate(const RunIndex *runs,
                                       const RunCursor *cursor,
                                       const RunElement *element,
                                       CandidateSearch *search) {
        const StoredRun *run = cursor->run;

        if (!cursor->deduplicated)
                return NULL;
        if (!TAKE_VALUE(search->began, true) && run && may_match(runs, run, cursor->n_elements, element))
                return run;

        uint64_t key = branch_key(cursor, element);
        while ((run = VALUE_TO_PTR(hashmap_next(&runs->branches, key, &search->cursor))))
                if (run->size == cursor->run_size && run->format == cursor->format &&
                    run->parent == cursor->run && run->branch_element == cursor->n_elements &&
                    may_match(runs, run, cursor->n_elements, element))
                        return run;
        return NULL;
}

void runs_prefetch(RunIndex *runs, const FilePiece *piece) {
        RunCursor *cursor = &runs->predicted;
        RunElement elements[2];
        size_t n = take_elements(runs, cursor, piece, elements);

        /* Once nothing matches, the rest of the file will not be compared. */
        for (size_t i = 0; i < n && (cursor->run || cursor->n_elements == 0); i++, cursor->n_elements++) {
                cursor->run = next_candidate(runs, cursor, &elements[i], &(CandidateSearch){});
                if (cursor->run && elements[i].piece)
                        read_back_prefetch(runs->read_back,
                                           DATA_BLOCK_ID(cursor->run->first_word + cursor->n_elements));
        }
}

/* Returns whether a stored run has all of the file so far, and moves the cursor to that run. */
static int match_element(RunIndex *runs, const RunElement *element, Error *error) {
        RunCursor *cursor = &runs->decided;
        const StoredRun *run;

        for (CandidateSearch search = {}; (run = next_candidate(runs, cursor, element, &search));) {
                BlockId id = DATA_BLOCK_ID(run->first_word + cursor->n_elements);

                int r = element->piece ? read_back_equals(runs->read_back, id, 0, element->piece, error)
                                       : true;
                if (r > 0)
                        cursor->run = run;
                if (r != 0)
                        return r;
        }
        return false;
}

static int append_word(RunIndex *runs, uint32_t word, uint32_t hash) {
        if (array_append(&runs->pipeline->area->words, word) < 0 ||
            array_append(&runs->pipeline->starts, 0) < 0)
                return -ENOMEM;
        return array_append(&runs->hashes, hash);
}

/* Starts a new run at the first element that no stored one has, and has the elements before it copied. */
static int start_branch(RunIndex *runs, PackBatch *batch, const RunElement *element) {
        const Pipeline *pipeline = runs->pipeline;
        RunCursor *cursor = &runs->decided;

        StoredRun *run = arena_alloc(&runs->arena, sizeof(*run));
        if (!run)
                return -ENOMEM;
        *run = (StoredRun){ cursor->run_size, pipeline->area->words.n, cursor->run, cursor->n_elements,
                            cursor->format };

        if (cursor->deduplicated &&
            hashmap_add(&runs->branches, branch_key(cursor, element), PTR_TO_VALUE(run)) < 0)
                return -ENOMEM;

        AppendItem padding = { .type = APPEND_PADDING,
                               .alignment_log = cursor->inode->file.content.storage.alignment_log };
        if (padding.alignment_log > 0 && array_append(&batch->items, padding) < 0)
                return -ENOMEM;

        cursor->run = run;
        runs->is_new = true;
        if (!run->parent)
                return 0;

        /* The copy fills these in when it is committed. They need no hashes, as nothing is compared with
         * them. */
        for (uint32_t i = 0; i < run->branch_element; i++)
                if (append_word(runs, WORD_UNKNOWN, 0) < 0)
                        return -ENOMEM;

        return array_append(&batch->items, (AppendItem){ .type = APPEND_COPY,
                                                         .index = run->first_word,
                                                         .copy_from = run->parent->first_word,
                                                         .copy_count = run->branch_element });
}

static int append_element(RunIndex *runs, PackBatch *batch, const RunElement *element, Error *error) {
        size_t index = runs->pipeline->area->words.n;
        const FilePiece *piece = element->piece;

        if (append_word(runs, element->word, element->hash) < 0)
                return error_oom(error);
        if (!piece)
                return 0;

        AppendItem item = {
                .type = APPEND_BLOCK, .index = index, .plain = piece->bytes, .size = piece->size
        };
        if (!file_is_compressed(piece->inode, runs->pipeline->settings))
                item.word = block_word(item.size, 0);
        if (array_append(&batch->items, item) < 0)
                return error_oom(error);
        return read_back_add_data_block(runs->read_back, DATA_BLOCK_ID(index), piece->bytes, error);
}

static int decide_element(RunIndex *runs, PackBatch *batch, const RunElement *element, Error *error) {
        if (!runs->is_new) {
                int r = match_element(runs, element, error);
                if (r != 0)
                        return r;
                if (start_branch(runs, batch, element) < 0)
                        return error_oom(error);
        }
        return append_element(runs, batch, element, error);
}

int runs_decide(RunIndex *runs, PackBatch *batch, const FilePiece *piece, Error *error) {
        DataArea *area = runs->pipeline->area;
        RunCursor *cursor = &runs->decided;
        RunElement elements[2];
        size_t n = take_elements(runs, cursor, piece, elements);

        if (piece->offset == 0) {
                runs->is_new = false;
                runs->data_size = 0;
        }
        *(piece->type == PIECE_HOLE ? &area->figures.hole_bytes : &runs->data_size) += piece->size;

        for (size_t i = 0; i < n; i++, cursor->n_elements++) {
                int r = decide_element(runs, batch, &elements[i], error);
                if (r < 0)
                        return r;
        }
        if (!ends_run(cursor, piece))
                return 0;

        assert(cursor->run);
        if (!runs->is_new)
                area->figures.duplicate_bytes += runs->data_size;

        RunPlacement placement = { piece->inode, cursor->run->first_word, cursor->n_elements };
        return array_append(&area->placements, placement) < 0 ? error_oom(error) : 0;
}

void runs_done(RunIndex *runs) {
        arena_done(&runs->arena);
        hashmap_done(&runs->branches);
        array_done(&runs->hashes);
}
