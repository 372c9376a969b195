/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <string.h>

#include "pack/reuse/patch.h"

/* In one batch, at whose end the workers wait for the slowest. */
#define PIECES_PER_WORKER 16U

typedef struct Patcher Patcher;

/* The next part of a run: a block to compress, or else one to copy or a hole. */
typedef struct RunPiece {
        Task task;
        Patcher *patcher;
        uint32_t size;  /* of a block to compress, else 0 */
        uint8_t *bytes; /* room for it, and then for its compressed form */
        uint32_t word;
        uint64_t old_start;
        Error error;
} RunPiece;

struct Patcher {
        const ReuseContext *reuse;
        RangeCopier *copier;
        uint32_t block_size;
        Encoder **encoders; /* by slot; made on first use */
        RunPiece *batch;
        size_t n_pending, batch_size;

        ContentHandle handle; /* on the file at hand */
        BlockLists words;     /* its new list */
};

/* A place in a file's old run. */
typedef struct OldRunCursor {
        const uint32_t *word;
        uint64_t block, start; /* where that word begins */
} OldRunCursor;

static void patcher_done(Patcher *patcher) {
        WorkQueue *queue = patcher->reuse->context->queue;

        work_queue_drain(queue);
        for (unsigned i = 0; patcher->encoders && i < work_queue_width(queue); i++)
                encoder_free(patcher->encoders[i]);
        for (size_t i = 0; patcher->batch && i < patcher->batch_size; i++) {
                free(patcher->batch[i].bytes);
                sqfsd_error_done(&patcher->batch[i].error);
        }
        content_handle_done(&patcher->handle);
        array_done(&patcher->words);
        free(patcher->encoders);
        free(patcher->batch);
}

static void compress_piece(Task *task, unsigned slot) {
        RunPiece *piece = CONTAINER_OF(task, RunPiece, task);
        const Patcher *patcher = piece->patcher;
        Encoder **encoder = &patcher->encoders[slot];

        if (!*encoder && encoder_new(&patcher->reuse->settings->codec, encoder, &piece->error) < 0)
                return;

        int r = encoder_compress(*encoder, BLOCK_DATA, piece->bytes, piece->size,
                                 piece->bytes + patcher->block_size);
        if (r < 0)
                (void) error_set_errno(&piece->error, r, "cannot compress a block");
        piece->word = block_word(piece->size, r);
}

static int store_piece(Patcher *patcher, RunPiece *piece, Error *error) {
        DataArea *area = patcher->reuse->area;
        uint32_t size = word_stored_size(piece->word);
        uint64_t start = TAKE_VALUE(area->end, area->end + size);

        if (piece->error.code < 0)
                return error_move(error, &piece->error);
        if (block_list_append(&patcher->words, 0, piece->word) < 0)
                return error_oom(error);
        if (size == 0)
                return 0;
        if (piece->size == 0)
                return copier_add(patcher->copier, piece->old_start, start, size) < 0 ? error_oom(error) : 0;
        return io_write(patcher->reuse->context->image, start,
                        piece->bytes + (piece->word & WORD_UNCOMPRESSED ? 0 : patcher->block_size), size,
                        error);
}

static int store_batch(Patcher *patcher, Error *error) {
        const PackContext *context = patcher->reuse->context;

        work_queue_drain(context->queue);

        /* A cancel drops tasks, which then have no result. */
        int r = report_check_canceled(context->report, error);
        for (size_t i = 0; r >= 0 && i < patcher->n_pending; i++)
                r = store_piece(patcher, &patcher->batch[i], error);
        patcher->n_pending = 0;
        return r;
}

static void keep_block(RunPiece *piece, OldRunCursor *old, uint64_t block) {
        for (; old->block + word_n_blocks(*old->word) <= block; old->word++) {
                old->block += word_n_blocks(*old->word);
                old->start += word_stored_size(*old->word);
        }
        piece->word = word_is_hole(*old->word) ? WORD_HOLE | 1 : *old->word;
        piece->old_start = old->start;
}

static int read_block(Patcher *patcher, RunPiece *piece, uint64_t block, Error *error) {
        const PackSettings *settings = patcher->reuse->settings;
        const Inode *file = patcher->handle.inode;
        uint64_t offset = block * patcher->block_size;
        uint32_t size = MIN(file->file.size - offset, patcher->block_size);

        if (!piece->bytes && !(piece->bytes = malloc(2 * patcher->block_size)))
                return error_oom(error);

        int r = content_handle_read(&patcher->handle, offset, piece->bytes, size, error);
        if (r < 0)
                return r;
        if (block_is_hole(file, settings, piece->bytes, size)) {
                piece->word = WORD_HOLE | 1;
                return 0;
        }

        piece->size = size;
        piece->word = block_word(size, 0);
        piece->task = (Task){ .run = compress_piece };
        if (file_is_compressed(file, settings))
                work_queue_submit(patcher->reuse->context->queue, &piece->task);
        return 0;
}

/* Adds the piece that starts at `block` to the batch, and returns how many blocks it has. */
static int add_piece(Patcher *patcher, OldRunCursor *old, uint64_t block, uint64_t run_size, Error *error) {
        RunPiece *piece = &patcher->batch[patcher->n_pending++];
        const Inode *file = patcher->handle.inode;
        uint64_t hole_size = 0;

        *piece = (RunPiece){ .patcher = patcher, .bytes = piece->bytes };
        if (file->file.content.provider->keeps_block(file, block)) {
                keep_block(piece, old, block);
                return 1;
        }

        int r = file_may_have_holes(file, patcher->reuse->settings)
                        ? content_handle_measure_hole(&patcher->handle, block * patcher->block_size,
                                                      run_size, patcher->block_size, &hole_size, error)
                        : 0;
        if (r < 0 || hole_size == 0)
                return r < 0 ? r : read_block(patcher, piece, block, error) ?: 1;

        piece->word = WORD_HOLE | DIV_ROUND_UP(hole_size, patcher->block_size);
        return word_n_blocks(piece->word);
}

static int store_run(Patcher *patcher, const Inode *file, Error *error) {
        uint64_t n_blocks = file_n_blocks(file, patcher->block_size);
        uint64_t run_size = MIN(n_blocks * patcher->block_size, file->file.size);
        OldRunCursor old = { file->file.location.words, 0, file->file.location.start };

        int r = content_handle_switch(&patcher->handle, file, error);
        for (uint64_t block = 0; r >= 0 && block < n_blocks;) {
                r = add_piece(patcher, &old, block, run_size, error);
                if (r < 0)
                        return r;

                block += r;
                if (patcher->n_pending == patcher->batch_size || block == n_blocks)
                        r = store_batch(patcher, error);
        }
        return r < 0 ? r : content_handle_switch(&patcher->handle, NULL, error);
}

static int patch_file(Patcher *patcher, Inode *file, Arena *arena, Error *error) {
        DataArea *area = patcher->reuse->area;
        uint64_t start = area->end;

        patcher->words.n = 0;

        int r = store_run(patcher, file, error);
        if (r < 0)
                return r;

        size_t size = patcher->words.n * sizeof(uint32_t);
        void *words = arena_alloc(arena, size);
        if (!words)
                return error_oom(error);

        file->file.content.provider = NULL;
        file->file.location.words = memcpy(words, patcher->words.items, size);
        file->file.location.start = area->end > start ? start : EMPTY_RUN_START;
        return 0;
}

int reuse_patch_files(const ReuseContext *reuse,
                      Tree *tree,
                      Inode *const *files,
                      size_t n_files,
                      RangeCopier *copier,
                      Error *error) {
        unsigned width = work_queue_width(reuse->context->queue);
        uint32_t block_size = reuse->settings->codec.block_size;
        _cleanup_(patcher_done) Patcher patcher = {
                .reuse = reuse,
                .copier = copier,
                .block_size = block_size,
                .batch_size = CLAMP(reuse->context->memory / (2 * block_size), 1, width * PIECES_PER_WORKER),
                .handle = CONTENT_HANDLE_NULL,
        };

        patcher.encoders = calloc(width, sizeof(*patcher.encoders));
        patcher.batch = calloc(patcher.batch_size, sizeof(*patcher.batch));

        int r = patcher.encoders && patcher.batch ? 0 : error_oom(error);
        for (size_t i = 0; r >= 0 && i < n_files; i++)
                r = patch_file(&patcher, files[i], tree_arena(tree), error);
        return r;
}
