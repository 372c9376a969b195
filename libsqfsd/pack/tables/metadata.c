/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <string.h>

#include "pack/tables/metadata.h"

/* Blocks are collected a batch at a time, which leaves workers idle at its end. A batch is long enough to
 * make that a small share, and takes 4 MiB at most. */
#define BATCH_BLOCKS_PER_WORKER 32U
#define BATCH_BLOCKS_MAX 256U

/* What a table with a known start gathers before it is written. */
#define WRITE_SIZE MIB(1)

typedef struct MetadataBlock {
        Task task;
        MetadataTable *table;
        size_t size;
        int result; /* of encoder_compress() */
        uint8_t input[METADATA_SIZE], output[METADATA_SIZE];
} MetadataBlock;

struct MetadataQueue {
        const PackSettings *settings;
        const PackContext *context;
        Encoder **encoders; /* by slot; made on first use */
        MetadataBlock *batch;
        size_t n_pending, batch_size;
        Error failure;
};

int metadata_queue_new(const PackSettings *settings, const PackContext *context, MetadataQueue **ret) {
        _cleanup_(metadata_queue_freep) MetadataQueue *queue = calloc(1, sizeof(*queue));
        unsigned width = work_queue_width(context->queue);

        if (!queue)
                return -ENOMEM;

        queue->settings = settings;
        queue->context = context;
        queue->batch_size = MIN(width * BATCH_BLOCKS_PER_WORKER, BATCH_BLOCKS_MAX);
        queue->batch = malloc(queue->batch_size * sizeof(*queue->batch));
        queue->encoders = calloc(width, sizeof(*queue->encoders));
        if (!queue->batch || !queue->encoders)
                return -ENOMEM;

        *ret = TAKE_PTR(queue);
        return 0;
}

MetadataQueue *metadata_queue_free(MetadataQueue *queue) {
        if (!queue)
                return NULL;

        work_queue_drain(queue->context->queue);
        for (unsigned i = 0; queue->encoders && i < work_queue_width(queue->context->queue); i++)
                encoder_free(queue->encoders[i]);
        sqfsd_error_done(&queue->failure);
        free(queue->encoders);
        free(queue->batch);
        free(queue);
        return NULL;
}

MetadataTable metadata_table(MetadataQueue *queue, uint16_t raw_flags) {
        return (MetadataTable){ .queue = queue, .uncompressed = queue->settings->flags & raw_flags };
}

static void compress_block(Task *task, unsigned slot) {
        MetadataBlock *block = CONTAINER_OF(task, MetadataBlock, task);
        MetadataQueue *queue = block->table->queue;
        Encoder **encoder = &queue->encoders[slot];

        if (!*encoder) {
                block->result = encoder_new(&queue->settings->codec, encoder, NULL);
                if (block->result < 0)
                        return;
        }
        block->result = encoder_compress(*encoder, BLOCK_METADATA, block->input, block->size, block->output);
}

static int write_stored(MetadataTable *table, Error *error) {
        size_t size = TAKE_VALUE(table->stored.n, 0);
        uint64_t offset = table->start + table->n_written;

        table->n_written += size;
        return io_write(table->queue->context->image, offset, table->stored.items, size, error);
}

static int store_block(const MetadataBlock *block, Error *error) {
        MetadataTable *table = block->table;

        if (block->result < 0)
                return error_set_errno(error, block->result, "cannot compress the image's tables");

        bool raw = block->result == 0;
        size_t size = raw ? block->size : (size_t) block->result;
        const PackSettings *settings = table->queue->settings;
        Record header = metadata_header_encode(&settings->dialect, settings->flags, size, raw);

        uint64_t end = (uint64_t) table->n_written + table->stored.n + header.size + size;

        if (end > UINT32_MAX)
                return error_set(error, -EFBIG, "a table of the image passes the format's limit of 4 GiB");
        if (buffer_append(&table->stored, header.bytes, header.size) < 0 ||
            buffer_append(&table->stored, raw ? block->input : block->output, size) < 0 ||
            array_append(&table->ends, end) < 0)
                return error_oom(error);
        return table->start > 0 && table->stored.n >= WRITE_SIZE ? write_stored(table, error) : 0;
}

/* Blocks join their tables in the order in which they were filled, whichever worker finished first. */
static void collect_batch(MetadataQueue *queue) {
        if (queue->n_pending == 0)
                return;

        work_queue_drain(queue->context->queue);
        (void) report_check_canceled(queue->context->report, &queue->failure);
        for (size_t i = 0; i < queue->n_pending && queue->failure.code == 0; i++)
                (void) store_block(&queue->batch[i], &queue->failure);
        queue->n_pending = 0;
}

static void submit_block(MetadataTable *table, size_t size) {
        MetadataQueue *queue = table->queue;

        if (queue->n_pending == queue->batch_size)
                collect_batch(queue);
        if (queue->failure.code < 0)
                return;

        MetadataBlock *block = &queue->batch[queue->n_pending++];

        block->task = (Task){ .run = compress_block };
        block->table = table;
        block->size = size;
        block->result = 0;
        memcpy(block->input, table->open_block, size);
        if (!table->uncompressed)
                work_queue_submit(queue->context->queue, &block->task);
}

void metadata_table_done(MetadataTable *table) {
        if (table->queue)
                collect_batch(table->queue);
        array_done(&table->stored);
        array_done(&table->ends);
        free(TAKE_PTR(table->open_block));
}

void metadata_append(MetadataTable *table, const void *bytes, size_t size) {
        if (!table->open_block && !(table->open_block = malloc(METADATA_SIZE))) {
                (void) error_oom(&table->queue->failure);
                return;
        }

        while (size > 0) {
                size_t offset = table->position % METADATA_SIZE, n = MIN(size, METADATA_SIZE - offset);

                memcpy(table->open_block + offset, bytes, n);
                bytes = (const uint8_t *) bytes + n;
                size -= n;
                table->position += n;
                if (offset + n == METADATA_SIZE)
                        submit_block(table, METADATA_SIZE);
        }
}

void metadata_append_zeros(MetadataTable *table, size_t size) {
        static const uint8_t zeros[METADATA_SIZE];

        for (size_t n; size > 0 && table->queue->failure.code == 0; size -= n) {
                n = MIN(size, sizeof(zeros));
                metadata_append(table, zeros, n);
        }
}

uint32_t metadata_block_start(MetadataTable *table, uint64_t position) {
        uint64_t n_before = position / METADATA_SIZE;

        if (n_before > table->ends.n)
                collect_batch(table->queue);
        if (n_before == 0 || table->queue->failure.code < 0)
                return 0;
        return table->ends.items[n_before - 1];
}

uint64_t metadata_reference(MetadataTable *table, uint64_t position) {
        return (uint64_t) metadata_block_start(table, position) << 16 | position % METADATA_SIZE;
}

void metadata_close(MetadataTable *table) {
        if (table->position % METADATA_SIZE > 0)
                submit_block(table, table->position % METADATA_SIZE);
}

int metadata_finish(MetadataQueue *queue, Error *error) {
        collect_batch(queue);
        if (queue->failure.code < 0)
                return error_set(error, queue->failure.code, "%s", sqfsd_error_message(&queue->failure));
        return 0;
}
