/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Text for people. */

#include <stdio.h>

#include "base/error.h"

/* "PROGRAM: error: ..." and "PROGRAM: warning: ..." on standard error, escaped for a terminal. */
void print_error(const Error *error);
void print_warning(const char *format, ...) _printf_(1, 2);

/* The same without those two words, for a message that is another program's. */
void print_plain(const char *format, ...) _printf_(1, 2);

/* A file name, escaped so that it is safe on a terminal and looks like no other. */
void print_name(FILE *stream, const char *name);

/* Flushes, and reports any write error that buffering has delayed, such as a full disk. */
int print_flush(FILE *stream, Error *error);

#define FORMAT_MAX 32

const char *format_size(char buffer[FORMAT_MAX], uint64_t bytes);
const char *format_count(char buffer[FORMAT_MAX], uint64_t count);
const char *format_duration(char buffer[FORMAT_MAX], double seconds);

/* The text lasts until the end of the enclosing block. */
#define FORMAT_SIZE(bytes) format_size((char[FORMAT_MAX]){}, bytes)             /* 512 B, 1.5 MiB */
#define FORMAT_COUNT(count) format_count((char[FORMAT_MAX]){}, count)           /* 12,345 */
#define FORMAT_DURATION(seconds) format_duration((char[FORMAT_MAX]){}, seconds) /* 0.42 s, 3 min 5 s */

/* printf("%s %s", FORMAT_COUNT(n), PLURAL(n, "entry", "entries")) */
#define PLURAL(count, one, many) ((count) == 1 ? (one) : (many))
