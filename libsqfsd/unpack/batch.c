/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unpack/batch.h"

/* Holes never fill a batch, and a cancel is seen only between batches, so their number has a limit too. */
#define BATCH_HOLES_MAX 65536

typedef struct BlockExpansion {
        Task task;
        ExtractBatch *batch;
        const PlanEntry *entry; /* the one to name if the block is damaged */
        ImageBlock block;
        uint8_t *stored;
        uint8_t *output;          /* NULL for a raw block, which is used where it was read */
        CachedFragment *fragment; /* if it is one */
        Error error;
} BlockExpansion;

static CachedFragment *fragment_of(LruEntry *cached) {
        return LRU_OBJECT(cached, CachedFragment, cached);
}

static void free_fragment(LruEntry *cached) {
        free(fragment_of(cached));
}

void entry_queue_done(EntryQueue *pending) {
        lru_done(&pending->fragments, free_fragment);
}

/* A pinned buffer that is yet to be filled, or NULL when memory runs out. */
static CachedFragment *add_fragment(EntryQueue *pending, uint32_t index, uint32_t block_size) {
        LruEntry *evicted = lru_evict(&pending->fragments, pending->n_fragments_kept);
        _cleanup_free_ CachedFragment *fragment =
                fragment_of(evicted) ?: malloc(sizeof(*fragment) + block_size);
        if (!fragment)
                return NULL;

        *fragment = (CachedFragment){};
        if (lru_add(&pending->fragments, &fragment->cached, (LruKey){ index }) < 0)
                return NULL;

        pending->n_fragments_expanded++;
        return TAKE_PTR(fragment);
}

int batch_new(const Unpack *unpack, Decoder **decoders, size_t max_blocks, ExtractBatch **ret) {
        uint32_t block_size = image_info(unpack->plan->settings.image)->super.block_size;

        _cleanup_(batch_freep) ExtractBatch *batch = malloc(sizeof(*batch));
        if (!batch)
                return -ENOMEM;

        *batch = (ExtractBatch){
                .unpack = unpack,
                .decoders = decoders,
                .block_size = block_size,
                .max_blocks = max_blocks,
                .extents = calloc(max_blocks + BATCH_PARTS_MAX, sizeof(ContentExtent)),
                .expansions = calloc(max_blocks, sizeof(BlockExpansion)),
                .fragments = calloc(max_blocks + 1, sizeof(CachedFragment *)),
                .stored = malloc(max_blocks * block_size),
                .expanded = malloc(max_blocks * block_size),
        };
        (void) sem_init(&batch->finished, 0, 0);
        if (!batch->extents || !batch->expansions || !batch->fragments || !batch->stored || !batch->expanded)
                return -ENOMEM;

        *ret = TAKE_PTR(batch);
        return 0;
}

ExtractBatch *batch_free(ExtractBatch *batch) {
        if (!batch)
                return NULL;

        for (size_t i = 0; i < batch->n_expansions; i++)
                sqfsd_error_done(&batch->expansions[i].error);
        (void) sem_destroy(&batch->finished);
        free(batch->extents);
        free(batch->expansions);
        free(batch->fragments);
        free(batch->stored);
        free(batch->expanded);
        free(batch);
        return NULL;
}

static void expansion_run(Task *task, unsigned slot) {
        BlockExpansion *expansion = CONTAINER_OF(task, BlockExpansion, task);
        ExtractBatch *batch = expansion->batch;
        const Image *image = batch->unpack->plan->settings.image;
        Decoder **decoder = &batch->decoders[slot];

        int r = *decoder ? 0 : image_decoder_new(image, decoder, &expansion->error);
        if (r >= 0)
                r = image_expand(image, *decoder, &expansion->block, expansion->stored, expansion->output,
                                 &expansion->error);
        if (r < 0)
                expansion->error.code = r;
        else if (expansion->fragment)
                expansion->fragment->size = r;

        if (atomic_fetch_sub(&batch->n_running, 1) == 1)
                (void) sem_post(&batch->finished);
}

static BlockExpansion *add_expansion(ExtractBatch *batch, const PlanEntry *entry, const ImageBlock *block) {
        BlockExpansion *expansion = &batch->expansions[batch->n_expansions++];

        *expansion = (BlockExpansion){
                .task.run = expansion_run,
                .batch = batch,
                .entry = entry,
                .block = *block,
                .stored = batch->stored + batch->stored_size,
        };
        batch->stored_size += WORD_SIZE(block->word);
        return expansion;
}

/* Appends bytes to the part. They extend its last extent if they follow that in the file and in memory. */
static void add_extent(ExtractBatch *batch, EntryPart *part, const uint8_t *bytes, size_t size) {
        ContentExtent *last = &batch->extents[batch->n_extents - (part->n_extents > 0)];

        if (part->n_extents > 0 && last->offset + last->size == part->end &&
            last->bytes + last->size == bytes) {
                last->size += size;
        } else {
                batch->extents[batch->n_extents++] = (ContentExtent){ part->end, bytes, size };
                part->n_extents++;
        }
        part->end += size;
}

static void add_block(ExtractBatch *batch, EntryPart *part, const ImageBlock *block) {
        BlockExpansion *expansion = add_expansion(batch, part->entry, block);

        if (block->word != (block->size | WORD_UNCOMPRESSED)) {
                expansion->output = batch->expanded + batch->expanded_size;
                batch->expanded_size += block->size;
        }
        add_extent(batch, part, expansion->output ?: expansion->stored, block->size);
}

/* Returns 1 if the file's blocks are all in, or 0 if the batch is full. */
static int add_blocks(ExtractBatch *batch, EntryQueue *pending, EntryPart *part, Error *error) {
        Image *image = pending->plan->settings.image;
        ImageBlock blocks[64];

        for (size_t n_holes = 0; pending->blocks.bytes_left > 0;) {
                size_t room = MIN(batch->max_blocks - batch->n_expansions, ELEMENTSOF(blocks));
                if (room == 0 || n_holes >= BATCH_HOLES_MAX)
                        return 0;

                int n = image_blocks_next(image, &pending->blocks, blocks, room, error);
                if (n < 0)
                        return n;

                for (int i = 0; i < n; i++)
                        if (blocks[i].word != 0 || pending->plan->settings.no_sparse) {
                                add_block(batch, part, &blocks[i]);
                        } else {
                                part->end += blocks[i].size;
                                n_holes++;
                        }
        }
        return 1;
}

/* Pins the entry's fragment block, and queues it for expanding unless it is cached. Returns 1, or 0 if the
 * batch is full. */
static int use_fragment(ExtractBatch *batch,
                        EntryQueue *pending,
                        const PlanEntry *entry,
                        CachedFragment **ret,
                        Error *error) {
        uint32_t index = entry->inode.fragment;

        for (size_t i = batch->n_fragments; i > 0; i--)
                if (batch->fragments[i - 1]->cached.key.id == index) {
                        *ret = batch->fragments[i - 1];
                        return 1;
                }

        CachedFragment *fragment = fragment_of(lru_find(&pending->fragments, (LruKey){ index }));
        if (batch->n_fragments > batch->max_blocks ||
            (!fragment && batch->n_expansions == batch->max_blocks))
                return 0;

        if (fragment) {
                lru_pin(&pending->fragments, &fragment->cached);
        } else {
                ImageBlock block;
                int r = image_fragment(pending->plan->settings.image, index, &block, error);
                if (r < 0)
                        return r;

                fragment = add_fragment(pending, index, batch->block_size);
                if (!fragment)
                        return error_oom(error);

                BlockExpansion *expansion = add_expansion(batch, entry, &block);
                expansion->output = fragment->bytes;
                expansion->fragment = fragment;
        }

        *ret = batch->fragments[batch->n_fragments++] = fragment;
        return 1;
}

/* Returns 1 if the rest of the file is in, or 0 if the batch is full. */
static int add_content(ExtractBatch *batch, EntryQueue *pending, EntryPart *part, Error *error) {
        Image *image = pending->plan->settings.image;
        const ImageInode *inode = &part->entry->inode;
        int r;

        if (inode->n_blocks > 0) {
                r = part->start == 0 ? image_blocks_begin(image, inode, 0, &pending->blocks, error) : 0;
                if (r >= 0)
                        r = add_blocks(batch, pending, part, error);
                if (r <= 0)
                        return r;
        }

        uint32_t tail_size = image_tail_size(image, inode);
        if (tail_size == 0)
                return 1;

        /* This keeps the extent inside the buffer. batch_check_tails() checks the block's real size. */
        r = image_check_tail(image, inode, batch->block_size, error);
        if (r < 0)
                return r;

        CachedFragment **fragment = &batch->tails[batch->n_parts];
        r = use_fragment(batch, pending, part->entry, fragment, error);
        if (r > 0)
                add_extent(batch, part, (*fragment)->bytes + inode->fragment_offset, tail_size);
        return r;
}

int batch_fill(ExtractBatch *batch, EntryQueue *pending, Error *error) {
        for (size_t i = 0; i < batch->n_fragments; i++)
                lru_unpin(&pending->fragments, &batch->fragments[i]->cached);
        batch->n_parts = batch->n_extents = batch->n_expansions = batch->n_fragments = 0;
        batch->stored_size = batch->expanded_size = 0;

        for (; pending->next < pending->entries->n && batch->n_parts < BATCH_PARTS_MAX; pending->next++) {
                EntryPart *part = &batch->parts[batch->n_parts];

                *part = (EntryPart){
                        .entry = pending->entries->items[pending->next],
                        .start = pending->offset,
                        .end = pending->offset,
                        .extents = batch->extents + batch->n_extents,
                };
                batch->tails[batch->n_parts] = NULL;

                int r = plan_entry_size(part->entry) > 0 ? add_content(batch, pending, part, error) : 1;
                if (r < 0)
                        return plan_prefix_error(pending->plan, part->entry, r, error);

                batch->n_parts += r > 0 || part->end > part->start;
                pending->offset = r > 0 ? 0 : part->end;
                if (r == 0)
                        break;
        }
        return 0;
}

/* Blocks that follow each other in the image take one read. */
static int read_blocks(const ExtractBatch *batch, Error *error) {
        const UnpackPlan *plan = batch->unpack->plan;

        for (size_t i = 0; i < batch->n_expansions;) {
                const BlockExpansion *first = &batch->expansions[i];
                size_t size = 0;

                while (i < batch->n_expansions &&
                       batch->expansions[i].block.start == first->block.start + size)
                        size += WORD_SIZE(batch->expansions[i++].block.word);

                int r = image_read_stored(plan->settings.image, first->block.start, first->stored, size,
                                          error);
                if (r < 0)
                        return plan_prefix_error(plan, first->entry, r, error);
        }
        return 0;
}

int batch_expand(ExtractBatch *batch, Error *error) {
        Task *tasks = NULL;
        size_t n_tasks = 0;

        int r = read_blocks(batch, error);
        if (r < 0)
                return r;

        for (size_t i = batch->n_expansions; i > 0; i--) {
                BlockExpansion *expansion = &batch->expansions[i - 1];
                if (expansion->output) {
                        expansion->task.next = tasks;
                        tasks = &expansion->task;
                        n_tasks++;
                }
        }
        if (!tasks)
                return 0;

        batch->n_running = n_tasks;
        work_queue_submit(batch->unpack->queue, tasks);
        while (sem_wait(&batch->finished) < 0)
                assert(errno == EINTR);

        for (size_t i = 0; i < batch->n_expansions; i++) {
                BlockExpansion *expansion = &batch->expansions[i];

                r = error_move(error, &expansion->error);
                if (r < 0)
                        return plan_prefix_error(batch->unpack->plan, expansion->entry, r, error);
        }
        return 0;
}

void batch_share_fragments(ExtractBatch *batch) {
        for (size_t i = 0; i < batch->n_expansions; i++)
                if (batch->expansions[i].fragment)
                        batch->expansions[i].fragment->ready = true;
}

bool batch_has_fragments(const ExtractBatch *batch) {
        for (size_t i = 0; i < batch->n_fragments; i++)
                if (!batch->fragments[i]->ready)
                        return false;
        return true;
}

int batch_check_tails(const ExtractBatch *batch, Error *error) {
        const UnpackPlan *plan = batch->unpack->plan;

        for (size_t i = 0; i < batch->n_parts; i++) {
                const PlanEntry *entry = batch->parts[i].entry;
                if (!batch->tails[i])
                        continue;

                int r = image_check_tail(plan->settings.image, &entry->inode, batch->tails[i]->size, error);
                if (r < 0)
                        return plan_prefix_error(plan, entry, r, error);
        }
        return 0;
}
