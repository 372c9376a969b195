/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Checks bytes against a digest as container images write it: "sha256:" or "sha512:", and hexadecimal. */

#include "base/digest.h"

#define DIGEST_TEXT_MAX (sizeof("sha512:") + 2 * DIGEST_SIZE_MAX)

typedef struct DigestCheck {
        const char *expected; /* borrowed; NULL if there is nothing to check */
        DigestAlgorithm algorithm;
        Digest digest;
} DigestCheck;

/* Only such a text is safe in a path. */
bool digest_text_is_valid(const char *text);

/* `expected` is valid, or NULL. */
int digest_check_begin(DigestCheck *check, const char *expected, Error *error);
void digest_check_add(DigestCheck *check, const void *bytes, size_t size);

/* `what` is such as "its digest". The error does not name the bytes. */
int digest_check_finish(DigestCheck *check, const char *what, Error *error);
