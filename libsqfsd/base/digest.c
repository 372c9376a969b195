/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* This uses libcrypto's functions for each algorithm. Its EVP interface reads configuration files and
 * allocates, neither of which a worker may do. */

#if HAVE_LIBCRYPTO
#include <openssl/sha.h>
#endif

#include "base/digest.h"
#include "base/library.h"

#define FUNCTIONS_OF(prefix) \
        { prefix "_Init", prefix "_Update", prefix "_Final", NULL }

static const struct {
        size_t size;
        const char *functions[4];
} algorithms[] = {
        [DIGEST_MD5] = { 16, FUNCTIONS_OF("MD5") },       [DIGEST_SHA1] = { 20, FUNCTIONS_OF("SHA1") },
        [DIGEST_SHA256] = { 32, FUNCTIONS_OF("SHA256") }, [DIGEST_SHA384] = { 48, FUNCTIONS_OF("SHA384") },
        [DIGEST_SHA512] = { 64, FUNCTIONS_OF("SHA512") },
};

size_t digest_size(DigestAlgorithm algorithm) {
        return algorithms[algorithm].size;
}

int digest_init(_unused_ Digest *digest, _unused_ DigestAlgorithm algorithm, Error *error) {
#if HAVE_LIBCRYPTO
        static_assert(sizeof(digest->state) >= sizeof(SHA512_CTX), "the largest state must fit");

        int r = library_load(SONAME_LIBCRYPTO, algorithms[algorithm].functions, &digest->crypto, error);
        if (r < 0)
                return r;

        digest->crypto.init(digest->state);
        return 0;
#else
        return error_set(error, -EOPNOTSUPP, "sqfsd was built without libcrypto");
#endif
}

void digest_add(Digest *digest, const void *bytes, size_t size) {
        digest->crypto.update(digest->state, bytes, size);
}

void digest_finish(Digest *digest, uint8_t *ret) {
        digest->crypto.final(ret, digest->state);
}
