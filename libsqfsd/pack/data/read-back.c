/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/hashmap.h"
#include "pack/data/read-back.h"
#include "pack/data/spill.h"

typedef struct Kept {
        Recall *recall;
        BlockId id;
        struct Kept *older, *newer; /* NULL while it is held */
        bool prefetched;            /* and not compared yet */

        unsigned pending;
        uint32_t word;
        struct iovec vector;
        uint8_t *stored;
        IoRequest read;
        Task expand;

        uint8_t bytes[];
} Kept;

struct Recall {
        Pipeline *pipeline;
        size_t capacity, n_prefetched;
        Hashmap lent; /* by id, to the bytes */
        Hashmap kept; /* by id, to the Kept */
        Kept *ends;   /* closes the circle of blocks that may go: its `newer` is the oldest */
        Decoder **decoders;
        Spill spill;
};

static bool is_fragment(BlockId id) {
        return id & 1;
}

static Kept *find_kept(const Recall *recall, BlockId id) {
        return VALUE_TO_PTR(hashmap_get(&recall->kept, id));
}

static void unlist(Kept *kept) {
        kept->older->newer = kept->newer;
        kept->newer->older = kept->older;
        kept->older = kept->newer = NULL;
        kept->recall->n_prefetched -= TAKE_VALUE(kept->prefetched, false);
}

static void list_after(Kept *kept, Kept *older) {
        kept->older = older;
        kept->newer = older->newer;
        older->newer = kept->newer->older = kept;
}

Recall *recall_new(Pipeline *pipeline, size_t capacity) {
        _cleanup_free_ Decoder **decoders =
                calloc(work_queue_width(pipeline->context->queue), sizeof(*decoders));
        _cleanup_free_ Kept *ends = calloc(1, sizeof(*ends));
        Recall *recall = decoders && ends ? malloc(sizeof(*recall)) : NULL;
        if (!recall)
                return NULL;

        ends->older = ends->newer = ends;
        *recall = (Recall){
                .pipeline = pipeline,
                .capacity = capacity,
                .ends = TAKE_PTR(ends),
                .decoders = TAKE_PTR(decoders),
                .spill = SPILL_NULL(pipeline->block_size),
        };
        return recall;
}

Recall *recall_free(Recall *recall) {
        if (!recall)
                return NULL;

        for (size_t i = 0; i < recall->kept.capacity; i++) {
                Kept *kept = VALUE_TO_PTR(recall->kept.slots[i].value);
                if (kept)
                        pipeline_await(recall->pipeline, &kept->pending);
                free(kept);
        }
        for (size_t i = 0; i < work_queue_width(recall->pipeline->context->queue); i++)
                decoder_free(recall->decoders[i]);

        spill_done(&recall->spill);
        hashmap_done(&recall->lent);
        hashmap_done(&recall->kept);
        free(recall->decoders);
        free(recall->ends);
        free(recall);
        return NULL;
}

static Kept *evict(Recall *recall) {
        Kept *oldest = recall->ends->newer;

        if (recall->kept.n < recall->capacity || oldest == recall->ends)
                return NULL;

        pipeline_await(recall->pipeline, &oldest->pending);
        if (is_fragment(oldest->id))
                spill_offer(&recall->spill, oldest->id >> 1, oldest->bytes);

        unlist(oldest);
        hashmap_remove(&recall->kept, oldest->id, PTR_TO_VALUE(oldest));
        return oldest;
}

/* A held buffer for the block, or NULL when memory runs out. */
static Kept *add_kept(Recall *recall, BlockId id) {
        _cleanup_free_ Kept *kept = evict(recall) ?: calloc(1, sizeof(Kept) + recall->pipeline->block_size);
        if (!kept || hashmap_add(&recall->kept, id, PTR_TO_VALUE(kept)) < 0)
                return NULL;

        *kept = (Kept){ .recall = recall, .id = id };
        return TAKE_PTR(kept);
}

int recall_lend(Recall *recall, BlockId id, const uint8_t *bytes, Error *error) {
        return hashmap_add(&recall->lent, id, PTR_TO_VALUE(bytes)) < 0 ? error_oom(error) : 0;
}

int recall_hold(Recall *recall, BlockId id, uint8_t **ret_bytes, Error *error) {
        Kept *kept = add_kept(recall, id);
        if (!kept)
                return error_oom(error);

        *ret_bytes = kept->bytes;
        return 0;
}

void recall_release(Recall *recall, BlockId id) {
        if (is_fragment(id))
                list_after(find_kept(recall, id), recall->ends->older);
        else
                hashmap_remove(&recall->lent, id, hashmap_get(&recall->lent, id));
}

static void finish_read_back(Kept *kept) {
        free(TAKE_PTR(kept->stored));
        pipeline_finish(kept->recall->pipeline, &kept->pending);
}

static void expand_read_back(Task *task, unsigned slot) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        Kept *kept = CONTAINER_OF(task, Kept, expand);
        Recall *recall = kept->recall;

        if (block_expand(recall->pipeline->settings, &recall->decoders[slot], kept->stored, kept->word,
                         kept->bytes, &error) < 0)
                pipeline_stop(recall->pipeline, &error);
        finish_read_back(kept);
}

static void on_read_back(IoRequest *request, int result) {
        Kept *kept = CONTAINER_OF(request, Kept, read);
        Pipeline *pipeline = kept->recall->pipeline;

        if (result < 0)
                pipeline_fail_transfer(pipeline, IO_READ, result);

        if (result < 0 || !kept->stored)
                finish_read_back(kept);
        else
                work_queue_submit_urgent(pipeline->context->queue, &kept->expand);
}

/* Starts to read a written block back. NULL when memory runs out. */
static Kept *read_back(Recall *recall, BlockId id) {
        Pipeline *pipeline = recall->pipeline;
        DataArea *area = pipeline->area;
        uint64_t index = id >> 1;
        uint64_t start =
                is_fragment(id) ? area->fragments.items[index].start : pipeline->starts.items[index];
        uint32_t word = is_fragment(id) ? area->fragments.items[index].word : area->words.items[index];
        bool raw = word & WORD_UNCOMPRESSED;

        _cleanup_free_ uint8_t *stored = raw ? NULL : malloc(WORD_SIZE(word));
        Kept *kept = raw || stored ? add_kept(recall, id) : NULL;
        if (!kept)
                return NULL;

        if (is_fragment(id)) {
                area->figures.fragment_read_backs++;
                spill_count_read_back(&recall->spill, index);
        } else
                area->figures.data_read_backs++;

        list_after(kept, recall->ends->older);
        kept->word = word;
        kept->stored = TAKE_PTR(stored);
        kept->vector = (struct iovec){ raw ? kept->bytes : kept->stored, WORD_SIZE(word) };
        kept->expand = (Task){ .run = expand_read_back };
        kept->read = (IoRequest){ IO_READ, start, &kept->vector, 1, on_read_back };

        pipeline_expect(pipeline, &kept->pending, 1);
        io_submit(pipeline->context->image, &kept->read);
        return kept;
}

static bool is_spilled(const Recall *recall, BlockId id) {
        return is_fragment(id) && spill_has(&recall->spill, id >> 1);
}

void recall_prefetch(Recall *recall, BlockId id) {
        /* More than this would push each other out before their turn. */
        if (recall->n_prefetched >= recall->capacity / 4)
                return;
        if (find_kept(recall, id) || hashmap_get(&recall->lent, id) != 0 || is_spilled(recall, id))
                return;

        Kept *kept = read_back(recall, id);
        if (kept) {
                kept->prefetched = true;
                recall->n_prefetched++;
        }
}

int recall_equals(Recall *recall, BlockId id, uint32_t offset, const Piece *piece, Error *error) {
        const uint8_t *bytes = VALUE_TO_PTR(hashmap_get(&recall->lent, id));
        if (bytes)
                return memcmp(bytes + offset, piece->bytes, piece->size) == 0;

        Kept *kept = find_kept(recall, id);
        if (!kept && is_spilled(recall, id) &&
            (bytes = spill_read(&recall->spill, id >> 1, offset, piece->size)))
                return memcmp(bytes, piece->bytes, piece->size) == 0;

        kept = kept ?: read_back(recall, id);
        if (!kept)
                return error_oom(error);

        pipeline_await(recall->pipeline, &kept->pending);
        int r = pipeline_check(recall->pipeline, error);
        if (r < 0)
                return r;

        /* A fragment block has more tails that may come again; a data block has had its turn. */
        if (kept->newer) {
                unlist(kept);
                list_after(kept, is_fragment(id) ? recall->ends->older : recall->ends);
        }
        return memcmp(kept->bytes + offset, piece->bytes, piece->size) == 0;
}
