/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A disk's own tree comes first, then one that is appended, and then one beside the file, which may be left
 * from an earlier image. */

#include "seal/find.h"
#include "base/bytes.h"
#include "base/cleanup.h"

/* How far zeros may go on between an image and its tree, or after the tree. */
#define PADDING_MAX MIB(64)
#define SCAN_SIZE KIB(16)

/* How many sectors of that padding may be damaged before the tree counts as something else's. */
#define DAMAGED_SECTORS_MAX 8

const char *seal_form_name(SealForm form) {
        static const char *const names[] = { "none", "beside", "appended", "partition" };

        return names[form];
}

static int read_root_hash(Seal *seal, Error *error) {
        const VerityParameters *parameters = &seal->hasher.parameters;
        unsigned n_levels = seal->layout.n_levels;
        size_t size = n_levels > 0 ? parameters->hash_block_size : parameters->data_block_size;

        _cleanup_free_ void *block = malloc(size);
        if (!block)
                return error_oom(error);

        int r = n_levels > 0 ? file_part_read(&seal->tree, seal->layout.levels[n_levels - 1].offset, block,
                                              size, error)
                             : file_part_read(&seal->data, 0, block, size, error);
        if (r >= 0)
                seal->root_hash = verity_root_hash(&seal->hasher, block, size);
        return r;
}

/* `data` and `tree` are set. `position` is as for verity_layout(). */
static int open_tree(const SealSearch *search, uint64_t position, Seal *seal, Error *error) {
        uint8_t superblock[VERITY_SUPERBLOCK_SIZE] = {};
        VerityParameters parameters;

        int r = file_part_read(&seal->tree, 0, superblock, MIN(sizeof(superblock), seal->tree.size), error);
        if (r >= 0)
                r = verity_decode(superblock, &parameters, error);
        if (r < 0)
                return r;

        uint64_t covered = parameters.n_data_blocks * parameters.data_block_size;
        uint64_t needed = search->image_offset + search->image_size - seal->data.start;
        if (covered < needed || covered > seal->data.size)
                return error_set(error, -EBADMSG,
                                 "the hash tree is for %" PRIu64 " bytes, and the image has %" PRIu64,
                                 covered, covered < needed ? needed : seal->data.size);

        /* With a single data block there is only the superblock, which need not be padded. */
        seal->layout = verity_layout(&parameters, position);
        if (seal->layout.n_levels > 0 && seal->layout.size > seal->tree.size)
                return error_set(error, -EBADMSG, "the hash tree is cut short");

        return verity_hasher_init(&seal->hasher, &parameters, error) ?: read_root_hash(seal, error);
}

static int open_partition(const SealSearch *search, const GptPartition *tree, Seal *seal, Error *error) {
        seal->partitions[ROLE_TREE] = tree;
        seal->tree = partition_part(&search->file, tree);
        return open_tree(search, 0, seal, error);
}

static size_t count_of_type(const Gpt *disk, Uuid type, const GptPartition **ret_last) {
        size_t n = 0;

        for (size_t i = 0; i < disk->n; i++)
                if (uuid_equal(disk->partitions[i].type, type)) {
                        *ret_last = &disk->partitions[i];
                        n++;
                }
        return n;
}

/* Of several signatures, ours is the one that names the root hash. */
static int find_signature(const SealSearch *search, Uuid type, Seal *seal, Error *error) {
        const Gpt *disk = &seal->disk;

        if (count_of_type(disk, type, &seal->partitions[ROLE_SIGNATURE]) < 2)
                return 0;

        seal->partitions[ROLE_SIGNATURE] = NULL;
        for (const GptPartition *partition = disk->partitions; partition < disk->partitions + disk->n;
             partition++) {
                FilePart part = partition_part(&search->file, partition);
                _cleanup_array_ Buffer text = {};

                int r = uuid_equal(partition->type, type) ? file_part_load(&part, SCAN_SIZE, &text, error)
                                                          : 0;
                if (r < 0)
                        return r;
                if (text.items && strstr((const char *) text.items, seal->root_hash.text))
                        seal->partitions[ROLE_SIGNATURE] = partition;
        }
        return 0;
}

/* Returns 1 if a partition has a tree whose root hash the data's UUID is made of. */
static int find_by_uuid(const SealSearch *search, Seal *seal, Error *error) {
        for (size_t i = 0; i < seal->disk.n; i++) {
                _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

                int r = open_partition(search, &seal->disk.partitions[i], seal, &cause);
                if (r < 0 && r != -EBADMSG && r != -EOPNOTSUPP)
                        return error_move(error, &cause);
                if (r >= 0 &&
                    uuid_equal(root_hash_first_half(&seal->root_hash), seal->partitions[ROLE_DATA]->uuid))
                        return 1;
        }
        return 0;
}

/* The types tell the tree even if it is damaged, but only on a disk with one set of partitions. */
static int find_tree_partition(const SealSearch *search, Seal *seal, Error *error) {
        const GptPartition *tree, *other;
        PartitionTypes types;

        bool has_types = partition_types_of_data(seal->partitions[ROLE_DATA]->type, &types);
        bool is_only_pair = has_types && count_of_type(&seal->disk, types.of[ROLE_DATA], &other) == 1 &&
                            count_of_type(&seal->disk, types.of[ROLE_TREE], &tree) == 1;

        int r = is_only_pair ? open_partition(search, tree, seal, error) ?: 1
                             : find_by_uuid(search, seal, error);
        if (r == 0 && has_types && count_of_type(&seal->disk, types.of[ROLE_TREE], &tree) > 0)
                seal->doubt = "none of the disk's hash trees has the root hash that the image's UUID gives";
        if (r <= 0 || !has_types)
                return r;
        return find_signature(search, types.of[ROLE_SIGNATURE], seal, error) ?: 1;
}

static int find_on_disk(const SealSearch *search, Seal *seal, Error *error) {
        const Gpt *disk = &seal->disk;

        int r = search->image_offset > 0 ? gpt_read(&search->file, &seal->disk, error) : 0;
        if (r <= 0)
                return r;

        for (size_t i = 0; i < disk->n; i++)
                if (disk->partitions[i].start == search->image_offset)
                        seal->partitions[ROLE_DATA] = &disk->partitions[i];

        r = 0;
        if (seal->partitions[ROLE_DATA]) {
                seal->data = partition_part(&search->file, seal->partitions[ROLE_DATA]);
                r = find_tree_partition(search, seal, error);
        }

        if (disk->damage && r != 0)
                return error_set(error, -EBADMSG, "%s", disk->damage);
        if (r == 0 && !disk->is_usable)
                seal->doubt = "its partition table is damaged, and may hide a hash tree";
        if (r <= 0)
                return r;

        seal->form = SEAL_PARTITION;
        if (disk->n > (seal->partitions[ROLE_SIGNATURE] ? 3 : 2))
                seal->refusal = "its disk has other partitions, which may hold the root hash";
        return 0;
}

/* Moves `offset` to the first sector that is not all zeros, or to the end. It stops after PADDING_MAX. */
static int skip_zeros(const FilePart *file, uint64_t *offset, Error *error) {
        uint64_t end = MIN(file->size, *offset + PADDING_MAX);
        uint8_t bytes[SCAN_SIZE];

        while (*offset < end) {
                size_t size = MIN(end - *offset, sizeof(bytes));

                int r = file_part_read(file, *offset, bytes, size, error);
                if (r < 0)
                        return r;

                for (size_t i = 0, n; i < size; i += n, *offset += n)
                        if (n = MIN(size - i, VERITY_SUPERBLOCK_SIZE), !bytes_all_equal(bytes + i, n, 0))
                                return 0;
        }
        return 0;
}

static bool covers_exactly(const uint8_t *superblock, uint64_t size) {
        VerityParameters parameters;

        return verity_decode(superblock, &parameters, NULL) >= 0 &&
               parameters.n_data_blocks * parameters.data_block_size == size;
}

/* Returns 1 and sets `data` and `tree` if there is one. Damage in the padding must not hide it. */
static int locate_appended(const SealSearch *search, Seal *seal, Error *error) {
        const FilePart *file = &search->file;
        uint64_t start = search->image_offset,
                 at = start + ROUND_UP(search->image_size, VERITY_SUPERBLOCK_SIZE);
        uint8_t sector[VERITY_SUPERBLOCK_SIZE];

        for (unsigned n_damaged = 0; n_damaged <= DAMAGED_SECTORS_MAX; n_damaged++, at += sizeof(sector)) {
                int r = skip_zeros(file, &at, error);
                if (r < 0 || at + sizeof(sector) > file->size)
                        return r;

                r = file_part_read(file, at, sector, sizeof(sector), error);
                if (r < 0 || bytes_all_equal(sector, sizeof(sector), 0))
                        return r;
                if (n_damaged == 0 ? !verity_is_superblock(sector) : !covers_exactly(sector, at - start))
                        continue;

                /* It may cover a header too. */
                if (covers_exactly(sector, at))
                        start = 0;
                seal->data = (FilePart){ file->fd, file->name, start, at - start };
                seal->tree = (FilePart){ file->fd, file->name, at, file->size - at };
                return 1;
        }
        return 0;
}

static int find_appended(const SealSearch *search, Seal *seal, Error *error) {
        const FilePart *file = &search->file;

        int r = locate_appended(search, seal, error);
        if (r <= 0)
                return r;

        /* Then this is a partition that the table has lost. */
        if (seal->disk.damage && !seal->disk.is_usable)
                return error_set(error, -EBADMSG, "%s", seal->disk.damage);

        r = open_tree(search, seal->data.size, seal, error);
        if (r < 0)
                return r;

        seal->form = SEAL_APPENDED;
        uint64_t at = seal->tree.start + seal->layout.size;
        r = skip_zeros(file, &at, error);
        if (search->image_offset > 0 || at < file->size)
                seal->refusal = "the file holds more than the image and its dm-verity hash tree";
        return r;
}

static int find_beside(const SealSearch *search, Seal *seal, Error *error) {
        seal->data = search->file;
        seal->tree = search->companions[COMPANION_TREE];

        uint8_t sector[VERITY_SUPERBLOCK_SIZE] = {};
        int r = file_part_read(&seal->tree, 0, sector, MIN(sizeof(sector), seal->tree.size), error);
        if (r < 0)
                return r;

        /* Without a root hash, only its name makes it part of a seal. */
        if (!verity_is_superblock(sector) && !search->companions[COMPANION_ROOT_HASH].name) {
                seal->doubt = "the .verity file beside it does not start with a hash tree's superblock";
                return 0;
        }

        r = open_tree(search, 0, seal, error);
        if (r < 0)
                return error_prefix(error, r, "%s", seal->tree.name);

        seal->form = SEAL_BESIDE;
        return 0;
}

int seal_find(const SealSearch *search, Seal *seal, Error *error) {
        memset(seal, 0, sizeof(*seal));

        int r = find_on_disk(search, seal, error);
        if (r < 0 || seal->form != SEAL_NONE)
                return r;

        memset(seal->partitions, 0, sizeof(seal->partitions));
        r = find_appended(search, seal, error);
        if (r < 0 || seal->form != SEAL_NONE)
                return r;
        if (search->companions[COMPANION_TREE].name)
                return find_beside(search, seal, error);

        if (search->companions[COMPANION_ROOT_HASH].name || search->companions[COMPANION_SIGNATURE].name)
                seal->doubt = "a root hash or its signature lies beside it, but no hash tree";
        return 0;
}
