/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/hashmap.h"
#include "pack/data/read-back.h"
#include "pack/data/spill.h"

typedef struct PlainBlock {
        ReadBack *read_back;
        BlockId id;
        struct PlainBlock *older, *newer; /* NULL while it is held */
        bool prefetched;                  /* and not compared yet */

        unsigned pending;
        uint32_t word;
        struct iovec vector;
        uint8_t *stored;
        IoRequest read;
        Task expand;

        uint8_t bytes[];
} PlainBlock;

struct ReadBack {
        Pipeline *pipeline;
        size_t capacity, n_prefetched;
        Hashmap lent;     /* by id, to the bytes */
        Hashmap kept;     /* by id, to the PlainBlock */
        PlainBlock *ends; /* closes the circle of blocks that may go: its `newer` is the oldest */
        Decoder **decoders;
        SpillFile spill;
};

static bool is_fragment(BlockId id) {
        return id & 1;
}

static PlainBlock *find_block(const ReadBack *read_back, BlockId id) {
        return VALUE_TO_PTR(hashmap_get(&read_back->kept, id));
}

static void unlist(PlainBlock *kept) {
        kept->older->newer = kept->newer;
        kept->newer->older = kept->older;
        kept->older = kept->newer = NULL;
        kept->read_back->n_prefetched -= TAKE_VALUE(kept->prefetched, false);
}

static void list_after(PlainBlock *kept, PlainBlock *older) {
        kept->older = older;
        kept->newer = older->newer;
        older->newer = kept->newer->older = kept;
}

ReadBack *read_back_new(Pipeline *pipeline, size_t capacity) {
        _cleanup_free_ Decoder **decoders =
                calloc(work_queue_width(pipeline->context->queue), sizeof(*decoders));
        _cleanup_free_ PlainBlock *ends = calloc(1, sizeof(*ends));
        ReadBack *read_back = decoders && ends ? malloc(sizeof(*read_back)) : NULL;
        if (!read_back)
                return NULL;

        ends->older = ends->newer = ends;
        *read_back = (ReadBack){
                .pipeline = pipeline,
                .capacity = capacity,
                .ends = TAKE_PTR(ends),
                .decoders = TAKE_PTR(decoders),
                .spill = SPILL_FILE_NULL(pipeline->block_size),
        };
        return read_back;
}

ReadBack *read_back_free(ReadBack *read_back) {
        if (!read_back)
                return NULL;

        for (size_t i = 0; i < read_back->kept.capacity; i++) {
                PlainBlock *kept = VALUE_TO_PTR(read_back->kept.slots[i].value);
                if (kept)
                        pipeline_await(read_back->pipeline, &kept->pending);
                free(kept);
        }
        for (size_t i = 0; i < work_queue_width(read_back->pipeline->context->queue); i++)
                decoder_free(read_back->decoders[i]);

        spill_done(&read_back->spill);
        hashmap_done(&read_back->lent);
        hashmap_done(&read_back->kept);
        free(read_back->decoders);
        free(read_back->ends);
        free(read_back);
        return NULL;
}

static PlainBlock *evict(ReadBack *read_back) {
        PlainBlock *oldest = read_back->ends->newer;

        if (read_back->kept.n < read_back->capacity || oldest == read_back->ends)
                return NULL;

        pipeline_await(read_back->pipeline, &oldest->pending);
        if (is_fragment(oldest->id))
                spill_offer(&read_back->spill, oldest->id >> 1, oldest->bytes);

        unlist(oldest);
        hashmap_remove(&read_back->kept, oldest->id, PTR_TO_VALUE(oldest));
        return oldest;
}

/* A held buffer for the block, or NULL when memory runs out. */
static PlainBlock *add_block(ReadBack *read_back, BlockId id) {
        _cleanup_free_ PlainBlock *kept =
                evict(read_back) ?: calloc(1, sizeof(PlainBlock) + read_back->pipeline->block_size);
        if (!kept || hashmap_add(&read_back->kept, id, PTR_TO_VALUE(kept)) < 0)
                return NULL;

        *kept = (PlainBlock){ .read_back = read_back, .id = id };
        return TAKE_PTR(kept);
}

int read_back_lend(ReadBack *read_back, BlockId id, const uint8_t *bytes, Error *error) {
        return hashmap_add(&read_back->lent, id, PTR_TO_VALUE(bytes)) < 0 ? error_oom(error) : 0;
}

int read_back_hold(ReadBack *read_back, BlockId id, uint8_t **ret_bytes, Error *error) {
        PlainBlock *kept = add_block(read_back, id);
        if (!kept)
                return error_oom(error);

        *ret_bytes = kept->bytes;
        return 0;
}

void read_back_release(ReadBack *read_back, BlockId id) {
        if (is_fragment(id))
                list_after(find_block(read_back, id), read_back->ends->older);
        else
                hashmap_remove(&read_back->lent, id, hashmap_get(&read_back->lent, id));
}

static void finish_read_back(PlainBlock *kept) {
        free(TAKE_PTR(kept->stored));
        pipeline_finish(kept->read_back->pipeline, &kept->pending);
}

static void expand_read_back(Task *task, unsigned slot) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        PlainBlock *kept = CONTAINER_OF(task, PlainBlock, expand);
        ReadBack *read_back = kept->read_back;

        if (block_expand(read_back->pipeline->settings, &read_back->decoders[slot], kept->stored, kept->word,
                         kept->bytes, &error) < 0)
                pipeline_stop(read_back->pipeline, &error);
        finish_read_back(kept);
}

static void on_read_back(IoRequest *request, int result) {
        PlainBlock *kept = CONTAINER_OF(request, PlainBlock, read);
        Pipeline *pipeline = kept->read_back->pipeline;

        if (result < 0)
                pipeline_fail_transfer(pipeline, IO_READ, result);

        if (result < 0 || !kept->stored)
                finish_read_back(kept);
        else
                work_queue_submit_urgent(pipeline->context->queue, &kept->expand);
}

/* Starts to read a written block back. NULL when memory runs out. */
static PlainBlock *start_read_back(ReadBack *read_back, BlockId id) {
        Pipeline *pipeline = read_back->pipeline;
        DataArea *area = pipeline->area;
        uint64_t index = id >> 1;
        uint64_t start =
                is_fragment(id) ? area->fragments.items[index].start : pipeline->starts.items[index];
        uint32_t word = is_fragment(id) ? area->fragments.items[index].word : area->words.items[index];
        bool raw = word & WORD_UNCOMPRESSED;

        _cleanup_free_ uint8_t *stored = raw ? NULL : malloc(WORD_SIZE(word));
        PlainBlock *kept = raw || stored ? add_block(read_back, id) : NULL;
        if (!kept)
                return NULL;

        if (is_fragment(id)) {
                area->figures.fragment_read_backs++;
                spill_count_read_back(&read_back->spill, index);
        } else
                area->figures.data_read_backs++;

        list_after(kept, read_back->ends->older);
        kept->word = word;
        kept->stored = TAKE_PTR(stored);
        kept->vector = (struct iovec){ raw ? kept->bytes : kept->stored, WORD_SIZE(word) };
        kept->expand = (Task){ .run = expand_read_back };
        kept->read = (IoRequest){ IO_READ, start, &kept->vector, 1, on_read_back };

        pipeline_expect(pipeline, &kept->pending, 1);
        io_submit(pipeline->context->image, &kept->read);
        return kept;
}

static bool is_spilled(const ReadBack *read_back, BlockId id) {
        return is_fragment(id) && spill_has(&read_back->spill, id >> 1);
}

void read_back_prefetch(ReadBack *read_back, BlockId id) {
        /* More than this would push each other out before their turn. */
        if (read_back->n_prefetched >= read_back->capacity / 4)
                return;
        if (find_block(read_back, id) || hashmap_get(&read_back->lent, id) != 0 || is_spilled(read_back, id))
                return;

        PlainBlock *kept = start_read_back(read_back, id);
        if (kept) {
                kept->prefetched = true;
                read_back->n_prefetched++;
        }
}

int read_back_equals(
        ReadBack *read_back, BlockId id, uint32_t offset, const FilePiece *piece, Error *error) {
        const uint8_t *bytes = VALUE_TO_PTR(hashmap_get(&read_back->lent, id));
        if (bytes)
                return memcmp(bytes + offset, piece->bytes, piece->size) == 0;

        PlainBlock *kept = find_block(read_back, id);
        if (!kept && is_spilled(read_back, id) &&
            (bytes = spill_read(&read_back->spill, id >> 1, offset, piece->size)))
                return memcmp(bytes, piece->bytes, piece->size) == 0;

        kept = kept ?: start_read_back(read_back, id);
        if (!kept)
                return error_oom(error);

        pipeline_await(read_back->pipeline, &kept->pending);
        int r = pipeline_check(read_back->pipeline, error);
        if (r < 0)
                return r;

        /* A fragment block has more tails that may come again; a data block has had its turn. */
        if (kept->newer) {
                unlist(kept);
                list_after(kept, is_fragment(id) ? read_back->ends->older : read_back->ends);
        }
        return memcmp(kept->bytes + offset, piece->bytes, piece->size) == 0;
}
