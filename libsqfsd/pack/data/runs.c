/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/runs.h"

/* Stands for a word until its block is committed, so that holes can be told from the start. */
#define WORD_UNKNOWN UINT32_MAX

/* One block of a piece, as a hole may have many. */
typedef struct RunPosition {
        const FilePiece *piece;
        uint64_t number; /* within the run */
        uint64_t run_size;
} RunPosition;

typedef struct CandidateSearch {
        bool began;
        size_t cursor;
} CandidateSearch;

static RunPosition first_block_of(const RunIndex *runs, const FilePiece *piece) {
        return (RunPosition){
                .piece = piece,
                .number = piece->offset / runs->pipeline->block_size,
                .run_size = file_run_size(piece->inode, runs->pipeline->settings),
        };
}

static bool is_within_piece(const RunIndex *runs, const RunPosition *block) {
        return block->number * runs->pipeline->block_size < block->piece->offset + block->piece->size;
}

static uint64_t branch_key(const StoredRun *parent, const RunPosition *block) {
        uint64_t parts[] = { block->run_size, PTR_TO_VALUE(parent), block->number, block->piece->hash };

        return hash_bytes(parts, sizeof(parts), 0);
}

static bool may_match(const RunIndex *runs, const StoredRun *run, const RunPosition *block) {
        uint64_t index = run->first_word + block->number;

        /* The prefetch can be further into a file than the run that it follows has been decided. */
        if (index >= runs->hashes.n)
                return false;

        bool is_hole = runs->pipeline->area->words.items[index] == 0;

        return is_hole == (block->piece->type == PIECE_HOLE) &&
               runs->hashes.items[index] == (uint32_t) block->piece->hash;
}

/* The next run that may have this block, of those that equal `current` before it; NULL after the last. */
static const StoredRun *next_candidate(const RunIndex *runs,
                                       const StoredRun *current,
                                       const RunPosition *block,
                                       CandidateSearch *search) {
        const StoredRun *run;

        if (!TAKE_VALUE(search->began, true) && current && may_match(runs, current, block))
                return current;

        do
                run = VALUE_TO_PTR(
                        hashmap_next(&runs->branches, branch_key(current, block), &search->cursor));
        while (run && !(run->size == block->run_size && run->parent == current &&
                        run->branch_block == block->number && may_match(runs, run, block)));
        return run;
}

void runs_prefetch(RunIndex *runs, const FilePiece *piece) {
        for (RunPosition block = first_block_of(runs, piece); is_within_piece(runs, &block);
             block.number++) {
                if (block.number == 0)
                        runs->predicted = NULL;
                else if (!runs->predicted)
                        return;

                runs->predicted = next_candidate(runs, runs->predicted, &block, &(CandidateSearch){});
                if (runs->predicted && piece->type == PIECE_BLOCK)
                        read_back_prefetch(runs->read_back,
                                           DATA_BLOCK_ID(runs->predicted->first_word + block.number));
        }
}

/* Returns whether a stored run has all of the file so far, and makes it the current one. */
static int follow(RunIndex *runs, const RunPosition *block, Error *error) {
        const StoredRun *run;

        for (CandidateSearch search = {}; (run = next_candidate(runs, runs->current, block, &search));) {
                int r = block->piece->type == PIECE_HOLE
                                ? true
                                : read_back_equals(runs->read_back,
                                                   DATA_BLOCK_ID(run->first_word + block->number), 0,
                                                   block->piece, error);
                if (r > 0)
                        runs->current = run;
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

static int branch(RunIndex *runs, PackBatch *batch, const RunPosition *block) {
        const Pipeline *pipeline = runs->pipeline;
        const StoredRun *parent = runs->current;

        StoredRun *run = arena_alloc(&runs->arena, sizeof(*run));
        if (!run)
                return -ENOMEM;

        *run = (StoredRun){ block->run_size, pipeline->area->words.n, parent, block->number };
        runs->current = run;
        runs->is_new = true;

        if ((pipeline->settings->flags & SUPER_DEDUPLICATED) &&
            hashmap_add(&runs->branches, branch_key(parent, block), PTR_TO_VALUE(run)) < 0)
                return -ENOMEM;
        if (!parent)
                return 0;

        /* Nothing is compared with these words: a file that matches them is still following the parent. */
        for (uint64_t i = 0; i < block->number; i++)
                if (append_word(runs, WORD_UNKNOWN, 0) < 0)
                        return -ENOMEM;

        return array_append(&batch->items, (AppendItem){ .type = APPEND_COPY,
                                                         .index = run->first_word,
                                                         .copy_from = parent->first_word,
                                                         .copy_count = block->number });
}

static int append_block(RunIndex *runs, PackBatch *batch, const FilePiece *piece, Error *error) {
        AppendItem item = {
                .type = APPEND_BLOCK,
                .index = runs->pipeline->area->words.n,
                .plain = piece->bytes,
                .size = piece->size,
        };

        if (append_word(runs, piece->type == PIECE_HOLE ? 0 : WORD_UNKNOWN, piece->hash) < 0)
                return error_oom(error);
        if (piece->type == PIECE_HOLE)
                return 0;

        if (array_append(&batch->items, item) < 0)
                return error_oom(error);
        return read_back_lend(runs->read_back, DATA_BLOCK_ID(item.index), item.plain, error);
}

int runs_decide(RunIndex *runs, PackBatch *batch, const FilePiece *piece, Error *error) {
        DataArea *area = runs->pipeline->area;
        RunPosition block = first_block_of(runs, piece);

        if (piece->offset == 0) {
                runs->current = NULL;
                runs->is_new = false;
                runs->data_size = 0;
        }
        *(piece->type == PIECE_HOLE ? &area->figures.hole_bytes : &runs->data_size) += piece->size;

        for (; is_within_piece(runs, &block); block.number++) {
                /* A hole may have millions of blocks. */
                int r = pipeline_check(runs->pipeline, error);
                if (r == 0 && !runs->is_new)
                        r = follow(runs, &block, error);
                if (r == 0 && !runs->is_new && branch(runs, batch, &block) < 0)
                        r = error_oom(error);
                if (r == 0)
                        r = append_block(runs, batch, piece, error);
                if (r < 0)
                        return r;
        }

        if (piece->offset + piece->size < block.run_size)
                return 0;

        assert(runs->current);
        if (!runs->is_new)
                area->figures.duplicate_bytes += runs->data_size;
        if (array_append(&area->placements, (RunPlacement){ piece->inode, runs->current->first_word }) < 0)
                return error_oom(error);
        return 0;
}

void runs_done(RunIndex *runs) {
        arena_done(&runs->arena);
        hashmap_done(&runs->branches);
        array_done(&runs->hashes);
}
