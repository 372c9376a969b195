/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How squashfs-tools-ng writes sizes and names, and reads numbers, words and lines. */

#include "common/print.h"

/* Such as "1024" or "2k". */
const char *ng_format_size(char buffer[FORMAT_MAX], uint64_t bytes);

/* printf() for text that comes from an image. It is escaped on a terminal, and only there. */
void ng_print(const char *format, ...) _printf_(1, 2);

/* The base is as for strtoul(): with 0, "010" is 8. `what` is for the message. */
int ng_parse_number(const char *text, int base, uint32_t max, const char *what, uint32_t *ret, Error *error);

/* The value of --root-becomes, as a path like "a/b". The caller frees it, even after a failure. */
int ng_parse_root(const char *text, char **ret, Error *error);

#define BLANKS " \t\v\f"

/* Cuts the next word off the text, and moves past the blanks after it. The word is "" at the end. */
char *ng_take_word(char **text);

/* The same for a word that may be in double quotes, within which a backslash protects a quote or a
 * backslash. NULL if the closing quote is missing, or does not end the word. */
char *ng_take_quoted(char **text);

/* Hands over each line of a file that is not blank, without the blanks at its start. Errors get its number.
 */
typedef int (*LineReader)(char *line, void *userdata, Error *error);
int ng_read_lines(const char *name, LineReader read_line, void *userdata, Error *error);
