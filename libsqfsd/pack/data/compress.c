/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/compress.h"

/* With less work in a task, the hand-over would cost as much as a fast codec does. */
#define TASK_SIZE_MIN KIB(64)

static bool needs_compressing(const AppendItem *item) {
        return item->size > 0 && item->word == 0;
}

static int compress_item(Pipeline *pipeline, AppendItem *item, unsigned slot, Error *error) {
        int r = pipeline_check(pipeline, error);
        if (r >= 0 && !pipeline->encoders[slot])
                r = encoder_new(&pipeline->settings->codec, &pipeline->encoders[slot], error);
        if (r < 0)
                return r;

        r = encoder_compress(pipeline->encoders[slot], BLOCK_DATA, item->plain, item->size,
                             item->compressed);
        if (r < 0)
                return error_set_errno(error, r, "cannot compress a block");

        item->word = block_word(item->size, r);
        item->compressed_here = true;
        return 0;
}

static void run_compress(Task *task, unsigned slot) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        AppendItem *first = CONTAINER_OF(task, AppendItem, task);
        PackBatch *batch = first->batch;

        for (AppendItem *item = first; item < first + first->task_length; item++)
                if (needs_compressing(item) && compress_item(batch->pipeline, item, slot, &error) < 0) {
                        pipeline_stop(batch->pipeline, &error);
                        break;
                }
        pipeline_finish_pending(batch->pipeline, &batch->pending);
}

static void digest_pair(const Cache *cache, AppendItem *a, AppendItem *b) {
        struct iovec plain[] = { { (void *) a->plain, a->size }, { (void *) b->plain, b->size } };

        cache_key_pair(cache, plain, (CacheKey *[]){ &a->key, &b->key });
}

static void run_digest(Task *task, _unused_ unsigned slot) {
        AppendItem *first = CONTAINER_OF(task, AppendItem, task), *unpaired = NULL;
        PackBatch *batch = first->batch;
        const Cache *cache = batch->pipeline->context->cache;

        for (AppendItem *item = first; item < first + first->task_length; item++) {
                if (!needs_compressing(item))
                        continue;
                if (unpaired)
                        digest_pair(cache, TAKE_PTR(unpaired), item);
                else
                        unpaired = item;
        }
        if (unpaired)
                cache_key(cache, unpaired->plain, unpaired->size, &unpaired->key);
        pipeline_finish_pending(batch->pipeline, &batch->pending);
}

/* Groups the items that need compressing into tasks of at least `task_size` bytes, and returns the list. */
static Task *make_tasks(PackBatch *batch, void (*run)(Task *task, unsigned slot), size_t task_size) {
        AppendItem *end = batch->items.items + batch->items.n;
        Task *tasks = NULL, **link = &tasks;
        unsigned n_tasks = 0;

        for (AppendItem *item = batch->items.items; item < end;) {
                AppendItem *first = item;
                size_t size = 0;

                for (; item < end && size < task_size; item++)
                        size += needs_compressing(item) ? item->size : 0;
                if (size == 0)
                        break;

                first->task = (Task){ .run = run };
                first->batch = batch;
                first->task_length = item - first;
                *link = &first->task;
                link = &first->task.next;
                n_tasks++;
        }

        pipeline_add_pending(batch->pipeline, &batch->pending, n_tasks);
        return tasks;
}

void compress_prepare(PackBatch *batch) {
        const Pipeline *pipeline = batch->pipeline;
        uint8_t *output = batch->output;

        for (size_t i = 0; i < batch->items.n; i++) {
                AppendItem *item = &batch->items.items[i];

                item->compressed = output;
                output += item->size;
                if (item->type == APPEND_FRAGMENT && !blocks_are_compressed(pipeline->settings, true))
                        item->word = block_word(item->size, 0);
        }

        Task *tasks = pipeline->context->cache ? make_tasks(batch, run_digest, SIZE_MAX) : NULL;
        if (tasks)
                work_queue_submit_urgent(pipeline->context->queue, tasks);
}

void compress_start(PackBatch *batch) {
        const Pipeline *pipeline = batch->pipeline;
        DataFigures *figures = &pipeline->area->figures;

        for (size_t i = 0; pipeline->context->cache && i < batch->items.n; i++) {
                AppendItem *item = &batch->items.items[i];
                if (!needs_compressing(item))
                        continue;

                int size = cache_get(pipeline->context->cache, &item->key, item->compressed, item->size);
                if (size >= 0)
                        item->word = block_word(item->size, size);
                *(size >= 0 ? &figures->cache_hits : &figures->cache_misses) += 1;
        }

        Task *tasks = make_tasks(batch, run_compress, TASK_SIZE_MIN);
        if (tasks)
                work_queue_submit(pipeline->context->queue, tasks);
}

void compress_update_cache(PackBatch *batch) {
        Cache *cache = batch->pipeline->context->cache;

        for (size_t i = 0; cache && i < batch->items.n; i++) {
                const AppendItem *item = &batch->items.items[i];

                if (item->compressed_here)
                        cache_put(cache, &item->key, item->compressed,
                                  item->word & WORD_UNCOMPRESSED ? 0 : item->word);
        }
}
