/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/lru.h"
#include "pack/data/read-back.h"
#include "pack/data/spill.h"

/* The uncompressed bytes of one stored block. */
typedef struct PlainBlock {
        LruEntry entry; /* by BlockId; pinned while it is a fragment block that is yet to be written */
        ReadBack *read_back;
        bool prefetched; /* and not compared yet */

        /* For reading it back. `bytes` belong to the ring or to a worker until `pending` is 0. */
        unsigned pending;
        uint32_t word;
        struct iovec vector;
        uint8_t *stored; /* NULL if it is stored raw, and so read straight into `bytes` */
        IoRequest read;
        Task expand;

        uint8_t bytes[];
} PlainBlock;

struct ReadBack {
        Pipeline *pipeline;
        size_t capacity, n_prefetched;
        Hashmap unwritten; /* by BlockId, to the bytes in a batch */
        Lru blocks;
        Decoder **decoders; /* by worker slot; made on first use */
        SpillFile spill;
};

static bool is_fragment(BlockId id) {
        return id & 1;
}

static uint64_t index_of(BlockId id) {
        return id >> 1;
}

static PlainBlock *find_block(const ReadBack *read_back, BlockId id) {
        return LRU_OBJECT(lru_find(&read_back->blocks, (LruKey){ id }), PlainBlock, entry);
}

static void end_prefetch(PlainBlock *block) {
        block->read_back->n_prefetched -= TAKE_VALUE(block->prefetched, false);
}

static void free_block(LruEntry *entry) {
        PlainBlock *block = CONTAINER_OF(entry, PlainBlock, entry);

        pipeline_await_pending(block->read_back->pipeline, &block->pending);
        free(block);
}

ReadBack *read_back_new(Pipeline *pipeline, size_t capacity) {
        _cleanup_free_ Decoder **decoders =
                calloc(work_queue_width(pipeline->context->queue), sizeof(*decoders));
        ReadBack *read_back = decoders ? malloc(sizeof(*read_back)) : NULL;
        if (!read_back)
                return NULL;

        *read_back = (ReadBack){
                .pipeline = pipeline,
                .capacity = capacity,
                .decoders = TAKE_PTR(decoders),
                .spill = SPILL_FILE_NULL(pipeline->block_size),
        };
        return read_back;
}

ReadBack *read_back_free(ReadBack *read_back) {
        if (!read_back)
                return NULL;

        lru_done(&read_back->blocks, free_block);
        for (size_t i = 0; i < work_queue_width(read_back->pipeline->context->queue); i++)
                decoder_free(read_back->decoders[i]);

        spill_done(&read_back->spill);
        hashmap_done(&read_back->unwritten);
        free(read_back->decoders);
        free(read_back);
        return NULL;
}

/* A buffer to reuse, or NULL while there is room for another. */
static PlainBlock *evict(ReadBack *read_back) {
        PlainBlock *block =
                LRU_OBJECT(lru_evict(&read_back->blocks, read_back->capacity), PlainBlock, entry);
        if (!block)
                return NULL;

        pipeline_await_pending(read_back->pipeline, &block->pending);
        end_prefetch(block);
        if (is_fragment(block->entry.key.id))
                spill_offer(&read_back->spill, index_of(block->entry.key.id), block->bytes);
        return block;
}

/* A pinned buffer for the block, or NULL when memory runs out. */
static PlainBlock *add_block(ReadBack *read_back, BlockId id) {
        _cleanup_free_ PlainBlock *block =
                evict(read_back) ?: calloc(1, sizeof(PlainBlock) + read_back->pipeline->block_size);
        if (!block)
                return NULL;

        *block = (PlainBlock){ .read_back = read_back };
        return lru_add(&read_back->blocks, &block->entry, (LruKey){ id }) < 0 ? NULL : TAKE_PTR(block);
}

int read_back_add_data_block(ReadBack *read_back, BlockId id, const uint8_t *bytes, Error *error) {
        return hashmap_add(&read_back->unwritten, id, PTR_TO_VALUE(bytes)) < 0 ? error_oom(error) : 0;
}

int read_back_add_fragment(ReadBack *read_back, BlockId id, uint8_t **ret_bytes, Error *error) {
        PlainBlock *block = add_block(read_back, id);
        if (!block)
                return error_oom(error);

        *ret_bytes = block->bytes;
        return 0;
}

void read_back_release(ReadBack *read_back, BlockId id) {
        if (is_fragment(id))
                lru_unpin(&read_back->blocks, &find_block(read_back, id)->entry);
        else
                hashmap_remove(&read_back->unwritten, id, hashmap_get(&read_back->unwritten, id));
}

static void finish_read_back(PlainBlock *block) {
        free(TAKE_PTR(block->stored));
        pipeline_finish_pending(block->read_back->pipeline, &block->pending);
}

static void expand_read_back(Task *task, unsigned slot) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        PlainBlock *block = CONTAINER_OF(task, PlainBlock, expand);
        ReadBack *read_back = block->read_back;

        if (block_expand(read_back->pipeline->settings, &read_back->decoders[slot], block->stored,
                         block->word, block->bytes, &error) < 0)
                pipeline_stop(read_back->pipeline, &error);
        finish_read_back(block);
}

static void on_read_back(IoRequest *request, int result) {
        PlainBlock *block = CONTAINER_OF(request, PlainBlock, read);
        Pipeline *pipeline = block->read_back->pipeline;

        if (result < 0)
                pipeline_fail_transfer(pipeline, IO_READ, result);

        if (result < 0 || !block->stored)
                finish_read_back(block);
        else
                work_queue_submit_urgent(pipeline->context->queue, &block->expand);
}

/* Starts to read a written block back. NULL when memory runs out. */
static PlainBlock *start_read_back(ReadBack *read_back, BlockId id) {
        Pipeline *pipeline = read_back->pipeline;
        DataArea *area = pipeline->area;
        uint64_t index = index_of(id);
        uint64_t start =
                is_fragment(id) ? area->fragments.items[index].start : pipeline->starts.items[index];
        uint32_t word = is_fragment(id) ? area->fragments.items[index].word : area->words.items[index];
        bool raw = word & WORD_UNCOMPRESSED;

        _cleanup_free_ uint8_t *stored = raw ? NULL : malloc(WORD_SIZE(word));
        PlainBlock *block = raw || stored ? add_block(read_back, id) : NULL;
        if (!block)
                return NULL;

        if (is_fragment(id)) {
                area->figures.fragment_read_backs++;
                spill_count_read_back(&read_back->spill, index);
        } else
                area->figures.data_read_backs++;

        lru_unpin(&read_back->blocks, &block->entry);
        block->word = word;
        block->stored = TAKE_PTR(stored);
        block->vector = (struct iovec){ raw ? block->bytes : block->stored, WORD_SIZE(word) };
        block->expand = (Task){ .run = expand_read_back };
        block->read = (IoRequest){ IO_READ, start, &block->vector, 1, on_read_back };

        pipeline_add_pending(pipeline, &block->pending, 1);
        io_submit(pipeline->context->image, &block->read);
        return block;
}

static bool is_spilled(const ReadBack *read_back, BlockId id) {
        return is_fragment(id) && spill_has(&read_back->spill, index_of(id));
}

/* Only LZMA expands much more slowly than SHA-256 hashes: 2.5 ms against 0.1 ms for a block of 128 KiB. */
static bool is_compared_compressed(const ReadBack *read_back, BlockId id) {
        const Pipeline *pipeline = read_back->pipeline;
        CodecId codec = pipeline->settings->codec.id;

        return pipeline->context->cache && (codec == CODEC_XZ || codec == CODEC_LZMA) && !is_fragment(id) &&
               !(pipeline->area->words.items[index_of(id)] & WORD_UNCOMPRESSED);
}

/* Returns whether the block cache compresses the piece to the bytes of a written data block. If not, the two
 * may still be equal, as the cache need not have the piece. */
static int equals_compressed(const ReadBack *read_back, BlockId id, const FilePiece *piece, Error *error) {
        const Pipeline *pipeline = read_back->pipeline;
        uint32_t size = WORD_SIZE(pipeline->area->words.items[index_of(id)]);
        CacheKey key;

        _cleanup_free_ uint8_t *cached = malloc(piece->size), *stored = malloc(size);
        if (!cached || !stored)
                return error_oom(error);

        cache_key(pipeline->context->cache, piece->bytes, piece->size, &key);
        if (cache_get(pipeline->context->cache, &key, cached, piece->size) != (int) size)
                return false;

        pipeline->area->figures.data_read_backs++;
        int r = io_read(pipeline->context->image, pipeline->starts.items[index_of(id)], stored, size, error);
        return r < 0 ? r : memcmp(cached, stored, size) == 0;
}

void read_back_prefetch(ReadBack *read_back, BlockId id) {
        /* Prefetched blocks get only a share of the cache, or they would evict each other before they are
         * used. */
        if (read_back->n_prefetched >= read_back->capacity / 4)
                return;
        if (find_block(read_back, id) || hashmap_get(&read_back->unwritten, id) != 0 ||
            is_spilled(read_back, id) || is_compared_compressed(read_back, id))
                return;

        PlainBlock *block = start_read_back(read_back, id);
        if (block) {
                block->prefetched = true;
                read_back->n_prefetched++;
        }
}

int read_back_equals(
        ReadBack *read_back, BlockId id, uint32_t offset, const FilePiece *piece, Error *error) {
        const uint8_t *bytes = VALUE_TO_PTR(hashmap_get(&read_back->unwritten, id));
        if (bytes)
                return memcmp(bytes + offset, piece->bytes, piece->size) == 0;

        PlainBlock *block = find_block(read_back, id);
        if (!block && is_spilled(read_back, id) &&
            (bytes = spill_read(&read_back->spill, index_of(id), offset, piece->size)))
                return memcmp(bytes, piece->bytes, piece->size) == 0;

        int r = !block && is_compared_compressed(read_back, id)
                        ? equals_compressed(read_back, id, piece, error)
                        : 0;
        if (r != 0)
                return r;

        block = block ?: start_read_back(read_back, id);
        if (!block)
                return error_oom(error);

        pipeline_await_pending(read_back->pipeline, &block->pending);
        r = pipeline_check(read_back->pipeline, error);
        if (r < 0)
                return r;

        /* Other tails of a fragment block may well come next. A data block is needed again only by another
         * copy of the same file. */
        end_prefetch(block);
        if (is_fragment(id))
                lru_make_newest(&read_back->blocks, &block->entry);
        else
                lru_make_oldest(&read_back->blocks, &block->entry);
        return memcmp(block->bytes + offset, piece->bytes, piece->size) == 0;
}
