/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/cleanup.h"
#include "base/library.h"
#include "cache/digest.h"

#if HAVE_LIBCRYPTO

/* The EVP interface reads configuration files and allocates, neither of which a worker may do. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#define CRYPTO_FUNCTIONS(X) X(SHA256_Init) X(SHA256_Update) X(SHA256_Final)

struct Digest {
        struct {
                CRYPTO_FUNCTIONS(LIBRARY_MEMBER)
        } crypto;
        SHA256_CTX after_prefix;
};

int digest_new(const char *prefix, Digest **ret, Error *error) {
        _cleanup_free_ Digest *digest = calloc(1, sizeof(*digest));
        if (!digest)
                return error_oom(error);

        int r = library_load(SONAME_LIBCRYPTO, LIBRARY_NAMES(CRYPTO_FUNCTIONS), &digest->crypto, error);
        if (r < 0)
                return r;

        digest->crypto.SHA256_Init(&digest->after_prefix);
        digest->crypto.SHA256_Update(&digest->after_prefix, prefix, strlen(prefix) + 1);
        *ret = TAKE_PTR(digest);
        return 0;
}

void digest_compute(const Digest *digest, const void *bytes, size_t size, uint8_t ret[CACHE_KEY_SIZE]) {
        SHA256_CTX state = digest->after_prefix;

        digest->crypto.SHA256_Update(&state, bytes, size);
        digest->crypto.SHA256_Final(ret, &state);
}

#else

int digest_new(_unused_ const char *prefix, _unused_ Digest **ret, Error *error) {
        return error_set(error, -EOPNOTSUPP, "sqfsd was built without libcrypto");
}

void digest_compute(_unused_ const Digest *digest,
                    _unused_ const void *bytes,
                    _unused_ size_t size,
                    _unused_ uint8_t ret[CACHE_KEY_SIZE]) {
        assert(!"there is no digest without libcrypto");
}

#endif

Digest *digest_free(Digest *digest) {
        free(digest);
        return NULL;
}
