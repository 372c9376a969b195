/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Looks for a seal in the input, and then with the input as the tree beside itself. The last eight bytes
 * give the image's offset and size, so that there need be no real one. */

#include "base/bytes.h"
#include "fuzz.h"
#include "seal/find.h"

static bool lies_within(const FilePart *part, uint64_t size) {
        return part->start <= size && part->size <= size - part->start;
}

/* What the check of a tree relies on. */
static void exercise(const SealSearch *search) {
        static Seal seal;
        const VerityParameters *parameters = &seal.hasher.parameters;

        int r = seal_find(search, &seal, NULL);
        fuzz_require(r == 0 || r == -EBADMSG || r == -EOPNOTSUPP);
        if (r < 0 || seal.form == SEAL_NONE)
                return;

        uint64_t covered = parameters->n_data_blocks * parameters->data_block_size;
        fuzz_require(lies_within(&seal.data, search->file.size) &&
                     lies_within(&seal.tree, search->file.size));
        fuzz_require(seal.data.start <= search->image_offset && covered <= seal.data.size);
        fuzz_require(seal.data.start + covered >= search->image_offset + search->image_size);
        fuzz_require(seal.form != SEAL_PARTITION ||
                     (seal.partitions[ROLE_DATA] && seal.partitions[ROLE_TREE] && !seal.disk.damage));

        for (unsigned i = 0; i < seal.layout.n_levels; i++) {
                const struct VerityLevel *level = &seal.layout.levels[i];

                fuzz_require(level->offset + level->n_blocks * parameters->hash_block_size <=
                             seal.tree.size);
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        if (size < 8)
                return 0;

        size -= 8;
        _cleanup_close_ int fd = fuzz_file(data, size);
        SealSearch search = { { fd, "input", 0, size }, peek_le32(data + size), peek_le32(data + size + 4) };
        if (search.image_size == 0 || search.image_offset + search.image_size > size)
                return 0;

        exercise(&search);
        search.companions[COMPANION_TREE] = search.file;
        exercise(&search);
        return 0;
}
