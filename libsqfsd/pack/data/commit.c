/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/commit.h"

#define COPY_CHUNK_SIZE MIB(1)

static void on_written(IoRequest *request, int result) {
        PackBatch *batch = CONTAINER_OF(request, PackBatch, write);

        if (result < 0)
                pipeline_fail_transfer(batch->pipeline, IO_WRITE, result);
        pipeline_finish_pending(batch->pipeline, &batch->pending);
}

/* Starts to write what the batch has gathered, which lies from `start` to the end of the area. */
static void write_gathered(PackBatch *batch, uint64_t start) {
        if (batch->vector.n == 0)
                return;

        batch->write = (IoRequest){ IO_WRITE, start, batch->vector.items, batch->vector.n, on_written };
        batch->vector.n = 0;
        pipeline_add_pending(batch->pipeline, &batch->pending, 1);
        io_submit(batch->pipeline->context->image, &batch->write);
}

/* Places a block at the end of the area, and adds it to the batch's next write. */
static int gather(PackBatch *batch, const AppendItem *item, Error *error) {
        Pipeline *pipeline = batch->pipeline;
        DataArea *area = pipeline->area;
        const uint8_t *bytes = item->word & WORD_UNCOMPRESSED ? item->plain : item->compressed;

        if (item->type == APPEND_FRAGMENT)
                area->fragments.items[item->index] = (FragmentEntry){ area->end, item->word };
        else {
                area->words.items[item->index] = item->word;
                pipeline->starts.items[item->index] = area->end;
        }
        area->end += WORD_SIZE(item->word);

        if (array_append(&batch->vector, (struct iovec){ (void *) bytes, WORD_SIZE(item->word) }) < 0)
                return error_oom(error);
        return 0;
}

/* Holes have no position, so a run starts where its first other block does. */
static uint64_t start_of_run(const Pipeline *pipeline, uint64_t first_word, uint64_t n_words) {
        for (uint64_t i = first_word; i < first_word + n_words; i++)
                if (!word_is_hole(pipeline->area->words.items[i]))
                        return pipeline->starts.items[i];
        return EMPTY_RUN_START;
}

static int copy_range(Pipeline *pipeline, uint64_t from, uint64_t to, uint64_t size, Error *error) {
        _cleanup_free_ uint8_t *chunk = malloc(CLAMP(size, 1, COPY_CHUNK_SIZE));
        if (!chunk)
                return error_oom(error);

        for (uint64_t done = 0; done < size; done += COPY_CHUNK_SIZE) {
                size_t n = MIN(size - done, COPY_CHUNK_SIZE);

                int r = pipeline_check(pipeline, error);
                if (r >= 0)
                        r = io_read(pipeline->context->image, from + done, chunk, n, error);
                if (r >= 0)
                        r = io_write(pipeline->context->image, to + done, chunk, n, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Appends the first words of an earlier run, and copies their blocks within the image, still compressed.
 * Every earlier write must have completed, as it may be one of those blocks. */
static int copy_blocks(Pipeline *pipeline, const AppendItem *item, Error *error) {
        DataArea *area = pipeline->area;
        uint64_t start = area->end;

        for (uint64_t i = 0; i < item->copy_count; i++) {
                uint32_t word = area->words.items[item->copy_from + i];

                area->words.items[item->index + i] = word;
                pipeline->starts.items[item->index + i] = area->end;
                area->end += word_stored_size(word);
        }

        return copy_range(pipeline, start_of_run(pipeline, item->copy_from, item->copy_count), start,
                          area->end - start, error);
}

/* One batch may hold thousands of files, each with many megabytes of padding. */
static int pad(Pipeline *pipeline, const AppendItem *item, Error *error) {
        int r = pipeline_check(pipeline, error);

        return r < 0 ? r
                     : data_area_align(pipeline->area, pipeline->context->image, item->alignment_log, error);
}

int commit_batch(Pipeline *pipeline, uint64_t number, Error *error) {
        PackBatch *batch = pipeline_batch(pipeline, number);
        uint64_t start = pipeline->area->end;

        for (size_t i = 0; i < batch->items.n; i++) {
                const AppendItem *item = &batch->items.items[i];
                int r;

                if (item->type == APPEND_COPY || item->type == APPEND_PADDING) {
                        write_gathered(batch, start);
                        for (uint64_t earlier = pipeline->n_retired; earlier <= number; earlier++)
                                pipeline_await_pending(pipeline,
                                                       &pipeline_batch(pipeline, earlier)->pending);

                        r = item->type == APPEND_COPY ? copy_blocks(pipeline, item, error)
                                                      : pad(pipeline, item, error);
                        start = pipeline->area->end;
                } else
                        r = gather(batch, item, error);
                if (r < 0)
                        return r;
        }

        batch->end = pipeline->area->end;
        write_gathered(batch, start);
        return 0;
}

void commit_locate_runs(Pipeline *pipeline) {
        for (size_t i = 0; i < pipeline->area->placements.n; i++) {
                const RunPlacement *placement = &pipeline->area->placements.items[i];

                placement->inode->file.location.start =
                        start_of_run(pipeline, placement->first_word, placement->n_words);
        }
}
