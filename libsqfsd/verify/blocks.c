/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <semaphore.h>
#include <string.h>

#include "base/hashmap.h"
#include "verify/blocks.h"

#define BATCH_BLOCKS 64
#define BATCH_BYTES KIB(256)

typedef struct Trial {
        ImageBlock block;
        int result;
} Trial;

typedef struct TrialBatch {
        Task task;
        BlockChecker *checker;
        sem_t done;
        bool submitted;

        /* Copies, since the checker's array moves while a worker runs. */
        Trial trials[BATCH_BLOCKS];
        size_t first, n;

        uint8_t *stored;
        size_t size;
        const char *objection;
} TrialBatch;

typedef struct TrialSlot {
        Decoder *decoder;
        void *output;
} TrialSlot;

struct BlockChecker {
        Image *image;
        const CodecOptions *options;
        WorkQueue *queue;
        Report *report;

        ARRAY(Trial) trials;
        Hashmap by_block; /* to an index of `trials`, plus 1 */
        BlockTotals totals;

        TrialSlot *slots;
        TrialBatch *batches; /* used in turn */
        size_t n_batches, current, batch_capacity;
};

static void run_batch(Task *task, unsigned slot_index) {
        TrialBatch *batch = CONTAINER_OF(task, TrialBatch, task);
        const BlockChecker *checker = batch->checker;
        const TrialSlot *slot = &checker->slots[slot_index];
        uint32_t block_size = image_info(checker->image)->super.block_size;
        uint8_t *stored = batch->stored;

        for (Trial *trial = batch->trials; trial < batch->trials + batch->n; trial++) {
                struct iovec bytes = { stored, WORD_SIZE(trial->block.word) };

                stored += bytes.iov_len;
                if (trial->block.word & WORD_UNCOMPRESSED) {
                        trial->result = bytes.iov_len;
                        continue;
                }

                trial->result = report_check_canceled(checker->report, NULL)
                                        ?: image_expand(checker->image, slot->decoder, &trial->block,
                                                        bytes.iov_base, slot->output, NULL);
                if (trial->result > 0 && !batch->objection)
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
        for (size_t i = 0; checker->slots && i < work_queue_width(checker->queue); i++) {
                decoder_free(checker->slots[i].decoder);
                free(checker->slots[i].output);
        }
        free(checker->batches);
        free(checker->slots);
        array_done(&checker->trials);
        hashmap_done(&checker->by_block);
        free(checker);
        return NULL;
}

int block_checker_new(Image *image,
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

        *checker = (BlockChecker){ image, options, queue, report, .batch_capacity = capacity };
        checker->n_batches = CLAMP(memory / capacity, 1, 4 * width);
        checker->batches = calloc(checker->n_batches, sizeof(*checker->batches));
        checker->slots = calloc(width, sizeof(*checker->slots));
        if (!checker->batches || !checker->slots)
                return error_oom(error);

        for (TrialBatch *batch = checker->batches; batch < checker->batches + checker->n_batches; batch++) {
                batch->checker = checker;
                batch->stored = malloc(capacity);
                if (!batch->stored || sem_init(&batch->done, 0, 0) < 0)
                        return error_oom(error);
        }
        for (TrialSlot *slot = checker->slots; slot < checker->slots + width; slot++) {
                slot->output = malloc(block_size);
                r = slot->output ? image_decoder_new(image, &slot->decoder, error) : error_oom(error);
                if (r < 0)
                        return r;
        }

        *ret = TAKE_PTR(checker);
        return 0;
}

/* Takes over a batch's results, which leaves it empty. */
static int collect(BlockChecker *checker, TrialBatch *batch, Error *error) {
        BlockTotals *totals = &checker->totals;

        if (!batch->submitted)
                return 0;
        while (sem_wait(&batch->done) < 0)
                ;

        for (size_t i = 0; i < batch->n; i++) {
                const Trial *trial = &batch->trials[i];

                if (trial->result == -ENOMEM)
                        return error_oom(error);
                checker->trials.items[batch->first + i] = *trial;
                totals->n_blocks++;
                totals->n_damaged += trial->result < 0;
                totals->raw_bytes += trial->block.word & WORD_UNCOMPRESSED ? trial->result : 0;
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
static int read_batch(const BlockChecker *checker, TrialBatch *batch, Error *error) {
        size_t filled = 0;
        int r = 0;

        for (size_t i = 0; i < batch->n && r >= 0;) {
                uint64_t start = batch->trials[i].block.start;
                size_t size = 0;

                for (; i < batch->n && batch->trials[i].block.start == start + size; i++)
                        size += WORD_SIZE(batch->trials[i].block.word);

                r = image_read_stored(checker->image, start, batch->stored + filled, size, error);
                filled += size;
        }
        return r;
}

/* Hands the current batch to the pool, and waits until the next one is free. */
static int rotate(BlockChecker *checker, Error *error) {
        TrialBatch *batch = &checker->batches[checker->current];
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

static const Trial *find_trial(const BlockChecker *checker, const ImageBlock *block) {
        uint64_t key = key_of(block), found;

        for (size_t cursor = 0; (found = hashmap_next(&checker->by_block, key, &cursor));)
                if (memcmp(&checker->trials.items[found - 1].block, block, sizeof(*block)) == 0)
                        return &checker->trials.items[found - 1];
        return NULL;
}

int block_checker_add(BlockChecker *checker, const ImageBlock *block, Error *error) {
        TrialBatch *batch = &checker->batches[checker->current];
        Trial trial = { .block = *block };
        int r;

        if (find_trial(checker, block))
                return 0;

        if (batch->n == BATCH_BLOCKS || batch->size + WORD_SIZE(block->word) > checker->batch_capacity) {
                r = rotate(checker, error);
                if (r < 0)
                        return r;
                batch = &checker->batches[checker->current];
        }

        if (batch->n == 0)
                batch->first = checker->trials.n;
        if (array_append(&checker->trials, trial) < 0 ||
            hashmap_add(&checker->by_block, key_of(block), checker->trials.n) < 0)
                return error_oom(error);

        batch->trials[batch->n++] = trial;
        batch->size += WORD_SIZE(block->word);
        return 0;
}

int block_checker_settle(BlockChecker *checker, BlockTotals *ret, Error *error) {
        int r = 0;

        for (size_t i = 0; i < checker->n_batches && r >= 0; i++)
                r = rotate(checker, error);

        *ret = checker->totals;
        return r;
}

int block_checker_result(const BlockChecker *checker, const ImageBlock *block) {
        const Trial *trial = find_trial(checker, block);

        return trial ? trial->result : -EBADMSG;
}
