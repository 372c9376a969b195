/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Digests of parts of a WrapperFile. Private to this folder. */

#include "base/digest.h"
#include "wrapper/file.h"

/* The refusal of a layer that needs a digest which is not available. Such a file can still be read. */
#define DIGEST_REFUSAL "its checksum needs libcrypto, which is missing or lacks the algorithm"

bool digest_available(DigestAlgorithm algorithm);

int file_digest_add(const WrapperFile *file, Span span, Digest *digest, Error *error);

/* `ret` takes digest_size() bytes. */
int file_digest(const WrapperFile *file, Span span, DigestAlgorithm algorithm, uint8_t *ret, Error *error);
