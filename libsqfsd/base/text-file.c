/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <string.h>

#include "base/text-file.h"

#define CHUNK_SIZE KIB(16)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Drops the lines that were handed out, and appends to the rest. A NUL always follows the last byte. */
static int read_more(TextFile *file, Error *error) {
        Buffer *buffer = &file->buffer;

        if (file->used > 0) {
                buffer->n -= file->used;
                memmove(buffer->items, buffer->items + TAKE_VALUE(file->used, 0), buffer->n);
        }
        if (array_reserve(buffer, CHUNK_SIZE + 1) < 0)
                return error_oom(error);

        for (;;) {
                uint8_t *space = buffer->items + buffer->n;

                int r = file->is_stream && file->report ? report_poll(file->report, file->fd, POLLIN, error)
                                                        : 0;
                if (r < 0)
                        return r;

                ssize_t n = file->is_stream ? read(file->fd, space, CHUNK_SIZE)
                                            : pread(file->fd, space, CHUNK_SIZE, file->offset + buffer->n);
                if (n >= 0) {
                        buffer->n += n;
                        buffer->items[buffer->n] = 0;
                        file->ended = n == 0;
                        return 0;
                }
                if (errno == ESPIPE && !file->is_stream)
                        file->is_stream = true;
                else if (errno != EINTR)
                        return error_set_errno(error, -errno, "cannot read %s", file->name);
        }
}

int text_file_next(TextFile *file, char **ret, Error *error) {
        int r = file->buffer.capacity > 0 ? 0 : read_more(file, error);

        for (; r >= 0; r = read_more(file, error)) {
                char *line = (char *) file->buffer.items + file->used;
                size_t left = file->buffer.n - file->used, length = strcspn(line, "\r\n");

                if (left == 0 && file->ended)
                        return 0;

                /* A CR at the end of the buffer may yet be followed by LF. */
                bool may_go_on = length == left || (length + 1 == left && line[length] == '\r');
                if (may_go_on && !file->ended && length <= TEXT_LINE_MAX)
                        continue;

                file->line++;
                if (length > TEXT_LINE_MAX)
                        return text_file_error(file, error, "the line is longer than 1 MiB");

                /* The byte after the line's end counts too. UTF-16 has a NUL there even if the line has
                 * none. */
                size_t size = MIN(left, length + (strncmp(line + length, "\r\n", 2) == 0 ? 2 : 1));
                const char *nul = memchr(line + length, 0, MIN(left, size + 1) - length);
                if (nul) {
                        file->line += nul > line + length;
                        return text_file_error(file, error, "there is a NUL byte; save the file as UTF-8");
                }

                file->used += size;
                file->offset += size;
                line[length] = 0;

                /* Any line may have a mark, since joining files leaves theirs in the middle. */
                while (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
                        line += strlen(BYTE_ORDER_MARK);
                *ret = line;
                return 1;
        }
        return r;
}

int text_file_next_entry(TextFile *file, char **ret, Error *error) {
        for (;;) {
                char *line;

                int r = text_file_next(file, &line, error);
                if (r <= 0)
                        return r;

                line = text_strip(line);
                if (*line != 0 && *line != '#') {
                        *ret = line;
                        return 1;
                }
        }
}

void text_file_done(TextFile *file) {
        array_done(&file->buffer);
}

char *text_strip(char *text) {
        text += strspn(text, " \t");

        for (char *end = text + strlen(text); end > text && (end[-1] == ' ' || end[-1] == '\t');)
                *--end = 0;
        return text;
}
