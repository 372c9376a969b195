/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Message digests, from a libcrypto that is loaded on first use. */

#include "base/error.h"

#define DIGEST_SIZE_MAX 64

typedef enum DigestAlgorithm {
        DIGEST_MD5,
        DIGEST_SHA1,
        DIGEST_SHA256,
        DIGEST_SHA384,
        DIGEST_SHA512,
} DigestAlgorithm;

/* A digest under way. It owns nothing, and a copy goes on from the same point. */
typedef struct Digest {
        struct {
                int (*init)(void *state);
                int (*update)(void *state, const void *bytes, size_t size);
                int (*final)(uint8_t *ret, void *state);
        } crypto;
        uint64_t state[27];
} Digest;

size_t digest_size(DigestAlgorithm algorithm);

/* Fails with -EOPNOTSUPP if libcrypto is missing or lacks the algorithm. */
int digest_init(Digest *digest, DigestAlgorithm algorithm, Error *error);

/* These neither allocate nor do I/O, so a worker may call them. `ret` takes digest_size() bytes. */
void digest_add(Digest *digest, const void *bytes, size_t size);
void digest_finish(Digest *digest, uint8_t *ret);
