/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reads a text file that a person wrote, line by line. The text is UTF-8 with an optional byte-order mark,
 * and a NUL is an error. Other bytes pass as they are, since a file's name need not be UTF-8. Lines may end
 * in LF, CRLF, CR or nothing.
 *
 *     _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = name };
 *
 *     while ((r = text_file_next(&file, &line, error)) > 0)
 *             if (!understood(line))
 *                     return text_file_error(&file, error, "unknown key '%s'", line);
 */

#include "base/report.h"

#define TEXT_LINE_MAX MIB(1)

typedef struct TextFile {
        int fd;           /* borrowed; a regular file is read from its start, and its position left alone */
        const char *name; /* for messages */
        Report *report;   /* if set, its cancellation ends a wait on a pipe */

        unsigned line;   /* the number of the line last returned */
        uint64_t offset; /* of the first byte after that line */

        Buffer buffer;
        size_t used; /* bytes of the buffer that were handed out */
        bool is_stream, ended;
} TextFile;

/* Returns 1 and a line without its end, which the caller may change and use until the next call; or 0. */
int text_file_next(TextFile *file, char **ret, Error *error);

/* The same, but strips the line, and skips it if it is empty or starts with '#'. */
int text_file_next_entry(TextFile *file, char **ret, Error *error);

void text_file_done(TextFile *file);

/* Returns -EINVAL, with a message that starts with "name:line: ". */
#define text_file_error(file, error, format, ...) \
        error_set(error, -EINVAL, "%s:%u: " format, (file)->name, (file)->line, ##__VA_ARGS__)

/* Cuts spaces and tabs off both ends, in place. */
char *text_strip(char *text);
