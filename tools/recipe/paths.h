/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Paths of the host, as text. A result that is not const is the caller's, and NULL if memory runs out. */

#include "options/options.h"
#include "seal/companions.h"

/* An image and its companions. The image is file 0. */
#define IMAGE_FILES (1 + _COMPANION_MAX)

char *format_path(const char *format, ...) _printf_(1, 2);

const char *path_last_name(const char *path);

/* An absolute path whose directory is free of links, as far as it exists. The last name stays as it is.
 * NULL, with errno set, on failure. */
char *path_locate(const char *path);

/* What `path` has after `directory` and a slash, "" if they are equal, or NULL if it lies elsewhere. */
const char *path_below(const char *directory, const char *path);

/* The name or path of one of an image's files. Returns false if it is too long. */
bool image_file_name(const char *image, unsigned file, char ret[PATH_MAX]);

/* Takes the string, even on failure, which NULL is too. */
int strings_take(OptionStrings *strings, char *string, Error *error);
void strings_done(OptionStrings *strings);
