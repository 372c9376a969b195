/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds the appended files whose content the old image has. People append one version of a tree after
 * another, and expect to pay only for what changed.
 *
 * An image stores no hashes, so its files must be read. Only those are that have the size of some new file,
 * and only the new files that have the size of an old one. Each is hashed once, in the order of the tree,
 * which is near enough that of the blocks. Equal hashes are then confirmed byte for byte. */

#include <string.h>
#include <sys/random.h>

#include "base/bytes.h"
#include "edit/append.h"
#include "source/image/content.h"

#define CHUNK_SIZE ((uint32_t) KIB(128))

typedef struct ShareSearch {
        ImageContent image;
        Report *report;
        uint64_t seed; /* random, so that no input can be made to have many equal hashes */

        ARRAY(Inode *) new_files;
        Hashmap new_sizes, old_sizes;
        Hashmap old_files; /* the InventoryFile of each content, by its hash */

        Inode old_inode; /* stands for the old file that is being read */
        ContentHandle old, new;
        uint8_t *chunks; /* two */
} ShareSearch;

static void search_done(ShareSearch *search) {
        content_handle_done(&search->old);
        content_handle_done(&search->new);
        array_done(&search->new_files);
        hashmap_done(&search->new_sizes);
        hashmap_done(&search->old_sizes);
        hashmap_done(&search->old_files);
        free(search->chunks);
}

/* Returns 1 if the key is new. */
static int set_add(Hashmap *set, uint64_t key, Error *error) {
        return hashmap_get(set, key) ? 0 : hashmap_add(set, key, true) < 0 ? error_oom(error) : 1;
}

/* The old copy would not be stored as this file asks. */
static bool has_own_storage(const Inode *inode) {
        const Storage *storage = &inode->file.content.storage;

        return storage->compress != CHOICE_DEFAULT || storage->fragments != CHOICE_DEFAULT ||
               storage->tail_packing != CHOICE_DEFAULT || storage->no_dedup || storage->no_holes ||
               storage->alignment_log > 0;
}

static int collect_new_file(Node *node, void *userdata, Error *error) {
        ShareSearch *search = userdata;
        Inode *inode = node->inode;

        if (!S_ISREG(inode->mode) || inode->file.size == 0 || !inode->file.content.provider ||
            has_own_storage(inode))
                return 0;

        int r = array_append(&search->new_files, inode) < 0
                        ? error_oom(error)
                        : set_add(&search->new_sizes, inode->file.size, error);
        return MIN(r, 0);
}

static int open_old_file(ShareSearch *search, const InventoryFile *file, Error *error) {
        int r = content_handle_switch(&search->old, NULL, error);
        if (r < 0)
                return r;

        search->old_inode.file.size = file->inode->file.size;
        search->old_inode.file.content = (Content){
                .provider = &search->image.provider,
                .offset = file->reference,
                .has_holes = file->inode->file.size > BLOCK_SIZE_MAX,
        };
        return content_handle_switch(&search->old, &search->old_inode, error);
}

static int
measure_hole(const ShareSearch *search, ContentHandle *file, uint64_t offset, uint64_t *ret, Error *error) {
        *ret = 0;
        return report_check_canceled(search->report, error)
                       ?: content_handle_measure_hole(file, offset, file->inode->file.size, CHUNK_SIZE, ret,
                                                      error);
}

/* Chunks of zeros are left out, so that it does not matter which of them are known to be holes. */
static int hash_file(const ShareSearch *search, ContentHandle *file, uint64_t *ret, Error *error) {
        uint64_t size = file->inode->file.size;

        *ret = search->seed + size;
        for (uint64_t offset = 0, n; offset < size; offset += n) {
                int r = measure_hole(search, file, offset, &n, error);
                if (r < 0)
                        return r;
                if (n > 0)
                        continue;

                n = MIN(size - offset, CHUNK_SIZE);
                r = content_handle_read(file, offset, search->chunks, n, error);
                if (r < 0)
                        return r;
                if (!bytes_all_equal(search->chunks, n, 0))
                        *ret = hash_bytes(search->chunks, n, *ret + offset);
        }
        return 0;
}

/* Returns 1 if the two open files, which have one size, are equal. */
static int compare_files(ShareSearch *search, Error *error) {
        uint8_t *old = search->chunks, *new = old + CHUNK_SIZE;
        uint64_t size = search->old_inode.file.size;

        for (uint64_t offset = 0, n, new_hole; offset < size; offset += n) {
                int r = measure_hole(search, &search->old, offset, &n, error);
                if (r >= 0)
                        r = measure_hole(search, &search->new, offset, &new_hole, error);
                if (r < 0)
                        return r;
                if ((n = MIN(n, new_hole)) > 0)
                        continue;

                n = MIN(size - offset, CHUNK_SIZE);
                r = content_handle_read(&search->old, offset, old, n, error);
                if (r >= 0)
                        r = content_handle_read(&search->new, offset, new, n, error);
                if (r < 0 || memcmp(old, new, n) != 0)
                        return MIN(r, 0);
        }
        return 1;
}

static int index_old_file(ShareSearch *search, const InventoryFile *file, Error *error) {
        uint64_t hash;

        int r = set_add(&search->old_sizes, file->inode->file.size, error);
        if (r >= 0)
                r = open_old_file(search, file, error);
        if (r >= 0)
                r = hash_file(search, &search->old, &hash, error);
        if (r < 0 || hashmap_get(&search->old_files, hash))
                return r;
        return hashmap_add(&search->old_files, hash, PTR_TO_VALUE(file)) < 0 ? error_oom(error) : 0;
}

static int index_old_files(ShareSearch *search, const ImageInventory *inventory, Error *error) {
        _cleanup_(hashmap_done) Hashmap seen = {};
        int r = 0;

        for (size_t i = 0; r >= 0 && i < inventory->files.n; i++) {
                const InventoryFile *file = &inventory->files.items[i];

                if (hashmap_get(&search->new_sizes, file->inode->file.size) &&
                    (r = set_add(&seen, file->content_hash, error)) > 0)
                        r = index_old_file(search, file, error);
        }
        return r;
}

static int share_file(ShareSearch *search, Inode *inode, SharedContent *shared, Error *error) {
        uint64_t hash;

        int r = content_handle_switch(&search->new, inode, error);
        if (r >= 0)
                r = hash_file(search, &search->new, &hash, error);
        if (r < 0)
                return r;

        const InventoryFile *old = VALUE_TO_PTR(hashmap_get(&search->old_files, hash));
        if (!old || old->inode->file.size != inode->file.size)
                return 0;

        r = open_old_file(search, old, error);
        if (r >= 0)
                r = compare_files(search, error);
        if (r <= 0)
                return r;

        /* Closing checks that the file has not changed meanwhile. */
        r = content_handle_switch(&search->new, NULL, error);
        if (r < 0)
                return r;

        inode->file.content.provider = NULL;
        inode->file.location = old->inode->file.location;
        shared->n_files++;
        shared->n_bytes += inode->file.size;
        return 0;
}

int append_share_content(Tree *tree,
                         Image *image,
                         const char *name,
                         const ImageInventory *inventory,
                         Report *report,
                         SharedContent *ret,
                         Error *error) {
        _cleanup_(search_done) ShareSearch search = {
                .image = image_content(image, name),
                .report = report,
                .old = CONTENT_HANDLE_NULL,
                .new = CONTENT_HANDLE_NULL,
                .chunks = malloc((size_t) 2 * CHUNK_SIZE),
        };

        if (!search.chunks)
                return error_oom(error);
        if (getrandom(&search.seed, sizeof(search.seed), GRND_NONBLOCK) < 0)
                search.seed = PTR_TO_VALUE(&search);

        *ret = (SharedContent){};
        int r = tree_walk(tree_root(tree), collect_new_file, &search, error);
        if (r >= 0)
                r = index_old_files(&search, inventory, error);

        for (size_t i = 0; r >= 0 && i < search.new_files.n; i++) {
                Inode *inode = search.new_files.items[i];

                if (inode->file.content.provider && hashmap_get(&search.old_sizes, inode->file.size))
                        r = share_file(&search, inode, ret, error);
        }
        return r;
}
