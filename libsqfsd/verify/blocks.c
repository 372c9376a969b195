/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <semaphore.h>
#include <string.h>

#include "base/hashmap.h"
#include "verify/blocks.h"

/* A batch is full at either limit, of which the second counts stored bytes. */
#define BATCH_BLOCKS 64
#define BATCH_BYTES KIB(256)

typedef struct BlockCheck {
        ImageBlock block;
        int result; /* the expanded size, or a negative errno value */
} BlockCheck;

typedef struct CheckBatch {
        Task task;
        BlockChecker *checker;
        sem_t done;
        bool submitted;

        /* Copies, since the checker's array moves while a worker runs. */
        BlockCheck checks[BATCH_BLOCKS];
        size_t first, n; /* where they belong in that array, and their number */

        uint8_t *stored;
        size_t size;
        const char *objection;
} CheckBatch;

/* One for each slot of the work queue. */
typedef struct CheckWorkspace {
        Decoder *decoder;
        void *output;
} CheckWorkspace;

struct BlockChecker {
        Image *image;
        const CodecOptions *options;
        WorkQueue *queue;
        Report *report;
        const DamageMap *damage;

        ARRAY(BlockCheck) checks;
        Hashmap by_block; /* to an index of `checks`, plus 1 */
        BlockTotals totals;

        CheckWorkspace *workspaces;
        CheckBatch *batches; /* used in turn */
        size_t n_batches, current, batch_capacity;
};

static void run_batch(Task *task, unsigned slot) {
        CheckBatch *batch = CONTAINER_OF(task, CheckBatch, task);
        const BlockChecker *checker = batch->checker;
        const CheckWorkspace *workspace = &checker->workspaces[slot];
        uint32_t block_size = image_info(checker->image)->super.block_size;
        uint8_t *stored = batch->stored;

        for (BlockCheck *check = batch->checks; check < batch->checks + batch->n; check++) {
                struct iovec bytes = { stored, WORD_SIZE(check->block.word) };

                stored += bytes.iov_len;
                if (damage_map_touches(checker->damage,
                                       image_info(checker->image)->offset + check->block.start,
                                       bytes.iov_len)) {
                        check->result = -EBADMSG;
                        continue;
                }
                if (check->block.word & WORD_UNCOMPRESSED) {
                        check->result = bytes.iov_len;
                        continue;
                }

                check->result = report_check_canceled(checker->report, NULL)
                                        ?: image_expand(checker->image, workspace->decoder, &check->block,
                                                        bytes.iov_base, workspace->output, NULL);
                if (check->result > 0 && !batch->objection)
                        batch->objection = codec_kernel_objection(checker->options, block_size, bytes);
        }
        sem_post(&batch->done);
}

BlockChecker *block_checker_free(BlockChecker *checker) {
        if (!checker)
                return NULL;

        work_queue_drain(checker->queue);
        for (size_t i = 0; checker->batches && i < checker->n_batches; i++)
                free(checker->batches[i].stored);
        for (size_t i = 0; checker->workspaces && i < work_queue_width(checker->queue); i++) {
                decoder_free(checker->workspaces[i].decoder);
                free(checker->workspaces[i].output);
        }
        free(checker->batches);
        free(checker->workspaces);
        array_done(&checker->checks);
        hashmap_done(&checker->by_block);
        free(checker);
        return NULL;
}

int block_checker_new(Image *image,
                      const DamageMap *damage,
                      const CodecOptions *options,
                      WorkQueue *queue,
                      Report *report,
                      uint64_t memory,
                      BlockChecker **ret,
                      Error *error) {
        _cleanup_(block_checker_freep) BlockChecker *checker = malloc(sizeof(*checker));
        uint32_t block_size = image_info(image)->super.block_size;
        size_t capacity = MAX(block_size, BATCH_BYTES), width = work_queue_width(queue);
        int r;

        if (!checker)
                return error_oom(error);

        *checker = (BlockChecker){ image, options, queue, report, damage, .batch_capacity = capacity };
        checker->n_batches = CLAMP(memory / capacity, 1, 4 * width);
        checker->batches = calloc(checker->n_batches, sizeof(*checker->batches));
        checker->workspaces = calloc(width, sizeof(*checker->workspaces));
        if (!checker->batches || !checker->workspaces)
                return error_oom(error);

        for (CheckBatch *batch = checker->batches; batch < checker->batches + checker->n_batches; batch++) {
                batch->checker = checker;
                batch->stored = malloc(capacity);
                if (!batch->stored || sem_init(&batch->done, 0, 0) < 0)
                        return error_oom(error);
        }
        for (CheckWorkspace *workspace = checker->workspaces; workspace < checker->workspaces + width;
             workspace++) {
                workspace->output = malloc(block_size);
                r = workspace->output ? image_decoder_new(image, &workspace->decoder, error)
                                      : error_oom(error);
                if (r < 0)
                        return r;
        }

        *ret = TAKE_PTR(checker);
        return 0;
}

/* Takes over a batch's results, which leaves it empty. */
static int collect(BlockChecker *checker, CheckBatch *batch, Error *error) {
        BlockTotals *totals = &checker->totals;

        if (!batch->submitted)
                return 0;
        while (sem_wait(&batch->done) < 0)
                ;

        for (size_t i = 0; i < batch->n; i++) {
                const BlockCheck *check = &batch->checks[i];

                if (check->result == -ENOMEM)
                        return error_oom(error);
                checker->checks.items[batch->first + i] = *check;
                totals->n_blocks++;
                totals->n_damaged += check->result < 0;
                totals->raw_bytes += check->block.word & WORD_UNCOMPRESSED ? MAX(check->result, 0) : 0;
        }
        totals->objection = totals->objection ?: batch->objection;

        Report *report = checker->report;
        uint64_t done = report->bytes_done + batch->size, total = report->bytes_total;
        report->bytes_done = MIN(done, total);

        batch->submitted = false;
        batch->n = batch->size = 0;
        return report_check_canceled(report, error);
}

/* Neighbours in the image are read in one call. */
static int read_batch(const BlockChecker *checker, CheckBatch *batch, Error *error) {
        size_t filled = 0;
        int r = 0;

        for (size_t i = 0; i < batch->n && r >= 0;) {
                uint64_t start = batch->checks[i].block.start;
                size_t size = 0;

                for (; i < batch->n && batch->checks[i].block.start == start + size; i++)
                        size += WORD_SIZE(batch->checks[i].block.word);

                r = image_read_stored(checker->image, start, batch->stored + filled, size, error);
                filled += size;
        }
        return r;
}

/* Hands the current batch to the pool, and waits until the next one is free. */
static int submit_and_advance(BlockChecker *checker, Error *error) {
        CheckBatch *batch = &checker->batches[checker->current];
        int r;

        if (batch->n > 0) {
                r = read_batch(checker, batch, error);
                if (r < 0)
                        return r;

                batch->submitted = true;
                batch->task = (Task){ .run = run_batch };
                work_queue_submit(checker->queue, &batch->task);
        }

        checker->current = (checker->current + 1) % checker->n_batches;
        return collect(checker, &checker->batches[checker->current], error);
}

static uint64_t key_of(const ImageBlock *block) {
        return hash_bytes(block, sizeof(*block), 0);
}

static const BlockCheck *find_check(const BlockChecker *checker, const ImageBlock *block) {
        uint64_t key = key_of(block), found;

        for (size_t cursor = 0; (found = hashmap_next(&checker->by_block, key, &cursor));)
                if (memcmp(&checker->checks.items[found - 1].block, block, sizeof(*block)) == 0)
                        return &checker->checks.items[found - 1];
        return NULL;
}

int block_checker_add(BlockChecker *checker, const ImageBlock *block, Error *error) {
        CheckBatch *batch = &checker->batches[checker->current];
        BlockCheck check = { .block = *block };
        int r;

        if (find_check(checker, block))
                return 0;

        if (batch->n == BATCH_BLOCKS || batch->size + WORD_SIZE(block->word) > checker->batch_capacity) {
                r = submit_and_advance(checker, error);
                if (r < 0)
                        return r;
                batch = &checker->batches[checker->current];
        }

        if (batch->n == 0)
                batch->first = checker->checks.n;
        if (array_append(&checker->checks, check) < 0 ||
            hashmap_add(&checker->by_block, key_of(block), checker->checks.n) < 0)
                return error_oom(error);

        batch->checks[batch->n++] = check;
        batch->size += WORD_SIZE(block->word);
        return 0;
}

int block_checker_wait(BlockChecker *checker, BlockTotals *ret, Error *error) {
        int r = 0;

        for (size_t i = 0; i < checker->n_batches && r >= 0; i++)
                r = submit_and_advance(checker, error);

        *ret = checker->totals;
        return r;
}

int block_checker_result(const BlockChecker *checker, const ImageBlock *block) {
        const BlockCheck *check = find_check(checker, block);

        return check ? check->result : -EBADMSG;
}
