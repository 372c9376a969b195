/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/hex.h"
#include "source/digest-check.h"

#define PREFIX_LENGTH strlen("sha256:")

static DigestAlgorithm algorithm_of(const char *text) {
        return strncmp(text, "sha512:", PREFIX_LENGTH) == 0 ? DIGEST_SHA512 : DIGEST_SHA256;
}

bool digest_text_is_valid(const char *text) {
        DigestAlgorithm algorithm = algorithm_of(text);
        size_t n_digits = 2 * digest_size(algorithm);

        return (algorithm == DIGEST_SHA512 || strncmp(text, "sha256:", PREFIX_LENGTH) == 0) &&
               strspn(text + PREFIX_LENGTH, HEX_DIGITS) == n_digits && !text[PREFIX_LENGTH + n_digits];
}

int digest_check_begin(DigestCheck *check, const char *expected, Error *error) {
        *check = (DigestCheck){ expected };
        if (!expected)
                return 0;

        check->algorithm = algorithm_of(expected);
        return digest_init(&check->digest, check->algorithm, error);
}

void digest_check_add(DigestCheck *check, const void *bytes, size_t size) {
        if (check->expected)
                digest_add(&check->digest, bytes, size);
}

int digest_check_finish(DigestCheck *check, const char *what, Error *error) {
        uint8_t bytes[DIGEST_SIZE_MAX];
        char found[2 * DIGEST_SIZE_MAX + 1];

        if (!check->expected)
                return 0;

        digest_finish(&check->digest, bytes);
        if (strcmp(hex_encode(bytes, digest_size(check->algorithm), found),
                   check->expected + PREFIX_LENGTH) == 0)
                return 0;
        return error_set(error, -EBADMSG, "%s is %.*s%s, where the image says %s", what, (int) PREFIX_LENGTH,
                         check->expected, found, check->expected);
}
