/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hashing all of a large image would take longer than committing a small change to it. The tables say where
 * every block lies and how long it is, so they count in full; of the data, samples do. */

#include "staging/identity.h"
#include "base/hashmap.h"

#define PIECE_SIZE KIB(64)
#define SAMPLES_MAX 256

static int
hash_pieces(const Image *image, uint64_t start, uint64_t end, uint64_t step, uint64_t *hash, Error *error) {
        _cleanup_free_ void *piece = malloc(PIECE_SIZE);
        if (!piece)
                return error_oom(error);

        for (uint64_t offset = start; offset < end; offset += step) {
                size_t size = MIN(end - offset, PIECE_SIZE);

                int r = image_read_stored(image, offset, piece, size, error);
                if (r < 0)
                        return r;
                *hash = hash_bytes(piece, size, *hash);
        }
        return 0;
}

int image_identity(const Image *image, uint64_t *ret, Error *error) {
        const ImageLayout *layout = &image_info(image)->layout;
        uint64_t step = MAX(DIV_ROUND_UP(layout->inodes, SAMPLES_MAX), PIECE_SIZE);

        *ret = 0;
        return hash_pieces(image, 0, layout->inodes, step, ret, error)
                       ?: hash_pieces(image, layout->inodes, layout->end, PIECE_SIZE, ret, error);
}
