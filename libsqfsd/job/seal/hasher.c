/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/seal/hasher.h"
#include "base/thread.h"
#include "io/buffer.h"

#define TASKS_MAX 16

typedef struct HashTask {
        Task task;
        const VerityHasher *verity;
        sem_t done;
        bool submitted;

        uint64_t index;
        uint32_t block_size, n_blocks;
        uint8_t *blocks, *hash_block;
} HashTask;

struct TreeHasher {
        const JobRun *run;
        HashSink sink;
        size_t n_tasks, next;
        HashTask tasks[TASKS_MAX];
};

static void run_task(Task *task, _unused_ unsigned slot) {
        HashTask *hash = CONTAINER_OF(task, HashTask, task);

        verity_hash_blocks(hash->verity, hash->blocks, hash->block_size, hash->n_blocks, hash->hash_block);
        sem_post(&hash->done);
}

int tree_hasher_new(
        const JobRun *run, const VerityHasher *verity, HashSink sink, TreeHasher **ret, Error *error) {
        const VerityParameters *p = &verity->parameters;
        size_t span = (size_t) verity_fan_out(p) * MAX(p->data_block_size, p->hash_block_size);

        _cleanup_(tree_hasher_freep) TreeHasher *hasher = malloc(sizeof(*hasher));
        if (!hasher)
                return error_oom(error);

        *hasher = (TreeHasher){ run, sink, CLAMP(TREE_HASHER_MEMORY / span, 1, TASKS_MAX) };
        for (HashTask *task = hasher->tasks; task < hasher->tasks + hasher->n_tasks; task++) {
                task->verity = verity;
                task->blocks = io_buffer_new(span + p->hash_block_size);
                if (!task->blocks || sem_init(&task->done, 0, 0) < 0)
                        return error_oom(error);
                task->hash_block = task->blocks + span;
        }

        *ret = TAKE_PTR(hasher);
        return 0;
}

TreeHasher *tree_hasher_free(TreeHasher *hasher) {
        if (!hasher)
                return NULL;

        work_queue_drain(hasher->run->queue);
        for (size_t i = 0; i < hasher->n_tasks; i++)
                free(hasher->tasks[i].blocks);
        free(hasher);
        return NULL;
}

/* Takes the oldest task, once the sink has had its result. */
static int next_task(TreeHasher *hasher, HashTask **ret, Error *error) {
        HashTask *task = *ret = &hasher->tasks[hasher->next++ % hasher->n_tasks];

        if (!TAKE_VALUE(task->submitted, false))
                return 0;

        semaphore_wait(&task->done);
        return hasher->sink.take(hasher->sink.userdata, task->index, task->hash_block, error);
}

int tree_hasher_add(TreeHasher *hasher, const HashInput *input, uint64_t first, uint64_t end, Error *error) {
        uint64_t fan_out = verity_fan_out(&hasher->tasks->verity->parameters);

        for (uint64_t index = first; index < end; index++) {
                size_t n_blocks = MIN(input->n_blocks - index * fan_out, fan_out);
                HashTask *task;

                int r = next_task(hasher, &task, error);
                if (r >= 0)
                        r = report_check_canceled(hasher->run->report, error);
                if (r >= 0)
                        r = io_read(input->file, input->offset + index * fan_out * input->block_size,
                                    task->blocks, n_blocks * input->block_size, error);
                if (r < 0)
                        return r;

                task->task = (Task){ .run = run_task };
                task->index = index;
                task->block_size = input->block_size;
                task->n_blocks = n_blocks;
                task->submitted = true;

                /* In a pack the sequencer waits for these, and must not wait behind compression. */
                work_queue_submit_urgent(hasher->run->queue, &task->task);
        }
        return 0;
}

int tree_hasher_flush(TreeHasher *hasher, Error *error) {
        HashTask *task;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < hasher->n_tasks; i++)
                r = next_task(hasher, &task, error);
        return r;
}

HashInput tree_level_input(const VerityParameters *parameters,
                           const VerityLayout *layout,
                           unsigned level,
                           const IoFile *data,
                           const IoFile *tree) {
        if (level == 0)
                return (HashInput){ data, 0, parameters->data_block_size, parameters->n_data_blocks };

        const struct VerityLevel *below = &layout->levels[level - 1];
        return (HashInput){ tree, below->offset, parameters->hash_block_size, below->n_blocks };
}
