/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Values as people type them. Each failure is -EINVAL, with a message that quotes the text. */

#include "base/error.h"

/* Decimal or 0x hexadecimal, with an optional sign. A leading 0 does not mean octal. */
int parse_integer(const char *text, int64_t *ret, Error *error);

/* 131072, 0x20000, 128K, 128k, 128KiB, 1.5G and so on up to T. Every unit is a power of 1024. */
int parse_size(const char *text, int64_t *ret, Error *error);

/* yes, true, on and 1, or no, false, off and 0, in any case. */
int parse_boolean(const char *text, bool *ret, Error *error);

/* The edit distance (Levenshtein) between the first 64 bytes of two names, in any case. For "did you mean".
 */
unsigned name_distance(const char *a, const char *b);
