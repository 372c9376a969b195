/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* POSIX extended regular expressions that only tell whether they match somewhere in a text. */

#include <regex.h>

#include "base/cleanup.h"
#include "base/error.h"

/* A NULL pattern gives NULL. A bad one gives -EINVAL, with a message that quotes it. */
int regex_new(const char *pattern, regex_t **ret, Error *error);
regex_t *regex_free(regex_t *regex);
DEFINE_CLEANUP(regex_t *, regex_free);

/* Thread-safe. */
static inline bool regex_matches(const regex_t *regex, const char *text) {
        return regexec(regex, text, 0, NULL, 0) == 0;
}
