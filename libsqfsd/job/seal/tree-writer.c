/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Three things stand in the way of hashing an image as it is written.
 *
 * The salt must be known first, and must derive from the content. So it is the digest of the image's first
 * 64K, without the head, where the superblock is still to come.
 *
 * That superblock is written last. So the first hash block is made again at the end.
 *
 * The lowest level lies last in the tree, so its place depends on the image's size. Until that is known its
 * blocks go to a temporary file. If there can be none, all is hashed at the end. */

#include "job/seal/tree-writer.h"
#include "base/temporary.h"
#include "job/seal/hasher.h"

#define HEAD_SIZE 512
#define SALTED_END KIB(64)
#define BUFFER_SIZE KIB(64)

struct TreeWriter {
        const JobRun *run;
        const IoFile *image;
        VerityHasher verity;
        TreeHasher *hasher; /* once there is a salt */

        IoFile early;     /* the temporary file */
        uint64_t n_early; /* hash blocks for it */

        /* Where the level in hand goes. */
        const IoFile *target;
        uint64_t target_offset;

        uint8_t buffer[BUFFER_SIZE];
};

int tree_writer_new(const JobRun *run,
                    const VerityParameters *parameters,
                    const IoFile *image,
                    TreeWriter **ret,
                    Error *error) {
        _cleanup_free_ TreeWriter *writer = calloc(1, sizeof(*writer));
        if (!writer)
                return error_oom(error);

        /* A missing libcrypto should show before the work. */
        int r = verity_hasher_init(&writer->verity, parameters, error);
        if (r < 0)
                return r;

        writer->run = run;
        writer->image = image;
        writer->early = (IoFile){ .fd = temporary_open_scratch(NULL),
                                  .name = "a temporary file ($TMPDIR says where)" };
        writer->target = &writer->early;
        *ret = TAKE_PTR(writer);
        return 0;
}

TreeWriter *tree_writer_free(TreeWriter *writer) {
        if (writer) {
                tree_hasher_free(writer->hasher);
                safe_close(writer->early.fd);
        }
        free(writer);
        return NULL;
}

static int write_hash_block(void *userdata, uint64_t index, const uint8_t *hash_block, Error *error) {
        const TreeWriter *writer = userdata;
        uint32_t size = writer->verity.parameters.hash_block_size;

        return io_write(writer->target, writer->target_offset + index * size, hash_block, size, error);
}

static int start_hashing(TreeWriter *writer, uint64_t end, Error *error) {
        VerityParameters parameters = writer->verity.parameters;
        size_t size = MIN(end, SALTED_END) - HEAD_SIZE;
        Digest digest;

        int r = io_read(writer->image, HEAD_SIZE, writer->buffer, size, error);
        if (r >= 0)
                r = digest_init(&digest, DIGEST_SHA256, error);
        if (r < 0)
                return r;

        digest_add(&digest, writer->buffer, size);
        digest_finish(&digest, parameters.salt);
        parameters.salt_size = digest_size(DIGEST_SHA256);

        r = verity_hasher_init(&writer->verity, &parameters, error);
        return r < 0 ? r
                     : tree_hasher_new(writer->run, &writer->verity, (HashSink){ write_hash_block, writer },
                                       &writer->hasher, error);
}

int tree_writer_follow(TreeWriter *writer, uint64_t end, Error *error) {
        const VerityParameters *parameters = &writer->verity.parameters;
        const HashInput input = { writer->image, 0, parameters->data_block_size,
                                  end / parameters->data_block_size };
        uint64_t n_whole = input.n_blocks / verity_fan_out(parameters);

        if (writer->early.fd < 0 || end < SALTED_END || n_whole <= writer->n_early)
                return 0;

        int r = writer->hasher ? 0 : start_hashing(writer, end, error);
        return r < 0 ? r
                     : tree_hasher_add(writer->hasher, &input, TAKE_VALUE(writer->n_early, n_whole), n_whole,
                                       error);
}

static int move_early_blocks(TreeWriter *writer, const IoFile *target, uint64_t offset, Error *error) {
        uint64_t size = writer->n_early * writer->verity.parameters.hash_block_size;

        int r = tree_hasher_flush(writer->hasher, error);
        for (uint64_t done = 0, n; r >= 0 && done < size; done += n) {
                n = MIN(size - done, BUFFER_SIZE);
                r = io_read(&writer->early, done, writer->buffer, n, error);
                if (r >= 0)
                        r = io_write(target, offset + done, writer->buffer, n, error);
        }
        return r;
}

static int write_level(TreeWriter *writer, const VerityLayout *layout, unsigned level, Error *error) {
        const HashInput input =
                tree_level_input(&writer->verity.parameters, layout, level, writer->image, writer->target);
        uint64_t n_known = level == 0 ? writer->n_early : 0;

        writer->target_offset = layout->levels[level].offset;

        int r = tree_hasher_add(writer->hasher, &input, 0, 1, error);
        if (r >= 0)
                r = tree_hasher_add(writer->hasher, &input, MAX(n_known, 1), layout->levels[level].n_blocks,
                                    error);
        return r < 0 ? r : tree_hasher_flush(writer->hasher, error);
}

static int write_superblock(TreeWriter *writer, const VerityLayout *layout, WrittenTree *ret, Error *error) {
        VerityParameters *parameters = &writer->verity.parameters;
        const HashInput top =
                tree_level_input(parameters, layout, layout->n_levels, writer->image, writer->target);

        _cleanup_free_ uint8_t *block =
                malloc(MAX(parameters->data_block_size, parameters->hash_block_size));
        int r = block ? io_read(top.file, top.offset, block, top.block_size, error) : error_oom(error);
        if (r < 0)
                return r;

        ret->size = layout->size;
        ret->root_hash = verity_root_hash(&writer->verity, block, top.block_size);
        ret->disk_uuid = root_hash_derive_uuid(&writer->verity, &ret->root_hash, 'd');
        ret->signature_uuid = root_hash_derive_uuid(&writer->verity, &ret->root_hash, 's');
        parameters->uuid = root_hash_derive_uuid(&writer->verity, &ret->root_hash, 't');

        memset(block, 0, parameters->hash_block_size);
        verity_encode(parameters, block);
        return io_write(writer->target, 0, block, parameters->hash_block_size, error);
}

int tree_writer_finish(
        TreeWriter *writer, uint64_t image_size, const IoFile *target, WrittenTree *ret, Error *error) {
        VerityParameters *parameters = &writer->verity.parameters;

        int r = writer->hasher ? 0 : start_hashing(writer, image_size, error);
        if (r < 0)
                return r;

        parameters->n_data_blocks = image_size / parameters->data_block_size;
        VerityLayout layout = verity_layout(parameters, 0);

        r = move_early_blocks(writer, target, layout.levels[0].offset, error);
        writer->target = target;
        for (unsigned level = 0; r >= 0 && level < layout.n_levels; level++)
                r = write_level(writer, &layout, level, error);
        return r < 0 ? r : write_superblock(writer, &layout, ret, error);
}
