/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sqfsctl/block-shares.h"

typedef struct Tail {
        uint64_t before; /* bytes of the tails that were met earlier in its fragment block */
        bool claimed;
} Tail;

static uint64_t tail_key(const Image *image, const ImageInode *file) {
        const uint32_t place[] = { file->fragment, file->fragment_offset, image_tail_size(image, file) };

        return hash_bytes(place, sizeof(place), 0);
}

/* NULL if memory runs out. */
static uint64_t *fragment_bytes(BlockShares *shares, uint32_t fragment) {
        uint64_t number = hashmap_get(&shares->fragments, fragment);

        if (number == 0) {
                number = shares->fragment_bytes.n + 1;
                if (array_append(&shares->fragment_bytes, 0) < 0 ||
                    hashmap_add(&shares->fragments, fragment, number) < 0)
                        return NULL;
        }
        return &shares->fragment_bytes.items[number - 1];
}

/* Adds it if it is new. NULL if memory runs out. */
static Tail *find_tail(BlockShares *shares, const ImageInode *file) {
        uint64_t key = tail_key(shares->image, file), number = hashmap_get(&shares->tails, key);

        if (number == 0) {
                uint64_t *sum = fragment_bytes(shares, file->fragment);

                number = shares->tail_list.n + 1;
                if (!sum || array_append(&shares->tail_list, (Tail){ .before = *sum }) < 0 ||
                    hashmap_add(&shares->tails, key, number) < 0)
                        return NULL;
                *sum += image_tail_size(shares->image, file);
        }
        return &shares->tail_list.items[number - 1];
}

int block_shares_measure(BlockShares *shares, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        int r = image_walk_new(shares->image, image_root(shares->image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0)
                if (entry->inode.type == INODE_FILE && image_tail_size(shares->image, &entry->inode) > 0 &&
                    !find_tail(shares, &entry->inode))
                        return error_oom(error);
        return r;
}

void block_shares_done(BlockShares *shares) {
        hashmap_done(&shares->claimed_blocks);
        hashmap_done(&shares->tails);
        hashmap_done(&shares->fragments);
        array_done(&shares->tail_list);
        array_done(&shares->fragment_bytes);
}

static int claim_tail(BlockShares *shares, const ImageInode *file, uint64_t *stored, Error *error) {
        uint32_t size = image_tail_size(shares->image, file);
        ImageBlock block;

        if (size == 0)
                return 0;

        int r = image_fragment(shares->image, file->fragment, &block, error);
        if (r < 0)
                return r;

        Tail *tail = find_tail(shares, file);
        const uint64_t *sum = fragment_bytes(shares, file->fragment);
        if (!tail || !sum)
                return error_oom(error);

        /* Both ends are rounded, and not the share, so that the shares add up to the block. */
        uint64_t whole = WORD_SIZE(block.word);
        if (!TAKE_VALUE(tail->claimed, true))
                *stored += whole * (tail->before + size) / *sum - whole * tail->before / *sum;
        return 0;
}

int block_shares_claim(BlockShares *shares, const ImageInode *file, uint64_t *stored, Error *error) {
        BlockCursor cursor;
        ImageBlock block;

        int r = image_blocks_begin(shares->image, file, 0, &cursor, error);
        while (r >= 0 && (r = image_blocks_next(shares->image, &cursor, &block, 1, error)) > 0) {
                if (block.word == 0 || hashmap_get(&shares->claimed_blocks, block.start) != 0)
                        continue;
                if (hashmap_add(&shares->claimed_blocks, block.start, 1) < 0)
                        return error_oom(error);
                *stored += WORD_SIZE(block.word);
        }
        return r < 0 ? r : claim_tail(shares, file, stored, error);
}
