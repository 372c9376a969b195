/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "wrapper/fit-hash.h"

static const FitHash hashes[] = {
        { "crc16-ccitt", 2 },
        { "crc32", 4 },
        { "md5", 16, DIGEST_MD5 },
        { "sha1", 20, DIGEST_SHA1 },
        { "sha256", 32, DIGEST_SHA256 },
        { "sha384", 48, DIGEST_SHA384 },
        { "sha512", 64, DIGEST_SHA512 },
};

const FitHash *fit_hash_find(const char *name) {
        for (const FitHash *hash = hashes; hash < hashes + ELEMENTSOF(hashes); hash++)
                if (strcmp(hash->name, name) == 0)
                        return hash->size <= 4 || digest_available(hash->digest) ? hash : NULL;
        return NULL;
}

/* The polynomial x^16 + x^12 + x^5 + 1, a byte at a time. */
static int
add_crc16(void *state, _unused_ uint64_t offset, const uint8_t *bytes, size_t size, _unused_ Error *error) {
        uint16_t *crc = state;

        for (size_t i = 0; i < size; i++) {
                unsigned x = *crc >> 8 ^ bytes[i];

                x ^= x >> 4;
                *crc = *crc << 8 ^ x << 12 ^ x << 5 ^ x;
        }
        return 0;
}

int fit_hash_compute(const FitHash *hash, const WrapperFile *file, Span span, uint8_t *ret, Error *error) {
        uint16_t crc16 = 0;
        uint32_t crc32 = 0;
        int r;

        switch (hash->size) {
        case sizeof(crc16):
                r = file_visit(file, span, add_crc16, &crc16, error);
                ret[0] = crc16 >> 8;
                ret[1] = crc16;
                return r;
        case sizeof(crc32):
                r = file_crc32(file, span, &crc32, error);
                poke_be32(ret, crc32);
                return r;
        default:
                return file_digest(file, span, hash->digest, ret, error);
        }
}
