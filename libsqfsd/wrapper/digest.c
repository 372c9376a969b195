/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "wrapper/digest.h"

bool digest_available(DigestAlgorithm algorithm) {
        return digest_init(&(Digest){}, algorithm, NULL) >= 0;
}

static int
add_piece(void *digest, _unused_ uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        digest_add(digest, bytes, size);
        return 0;
}

int file_digest_add(const WrapperFile *file, Span span, Digest *digest, Error *error) {
        return file_visit(file, span, add_piece, digest, error);
}

int file_digest(const WrapperFile *file, Span span, DigestAlgorithm algorithm, uint8_t *ret, Error *error) {
        Digest digest;

        int r = digest_init(&digest, algorithm, error);
        if (r >= 0)
                r = file_digest_add(file, span, &digest, error);
        if (r >= 0)
                digest_finish(&digest, ret);
        return r;
}
