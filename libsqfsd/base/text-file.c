/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <string.h>

#include "base/text-file.h"

#define CHUNK_SIZE KIB(16)

/* The buffer always has room for a NUL after its last byte. */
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

static void consume(TextFile *file, size_t size) {
        file->used += size;
        file->offset += size;
}

static int check_encoding(TextFile *file, Error *error) {
        while (file->buffer.n < 4 && !file->ended) {
                int r = read_more(file, error);
                if (r < 0)
                        return r;
        }

        uint8_t start[4] = { 1, 1, 1, 1 };
        memcpy(start, file->buffer.items, MIN(file->buffer.n, sizeof(start)));

        if (memcmp(start, "\xef\xbb\xbf", 3) == 0)
                consume(file, 3);
        else if (memcmp(start, "\xff\xfe\0\0", 4) == 0 || memcmp(start, "\0\0\xfe\xff", 4) == 0)
                return error_set(error, -EINVAL, "%s is UTF-32 text; save it as UTF-8", file->name);
        else if (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0 ||
                 (!start[0] != !start[1] && !start[0] == !start[2] && !start[1] == !start[3]))
                return error_set(error, -EINVAL, "%s is UTF-16 text; save it as UTF-8", file->name);
        return 0;
}

int text_file_next(TextFile *file, char **ret, Error *error) {
        int r = TAKE_VALUE(file->started, true) ? 0 : check_encoding(file, error);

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
                if (length < left && line[length] == 0)
                        return text_file_error(file, error,
                                               "there is a NUL byte, so this is not UTF-8 text");

                consume(file, MIN(left, length + (strncmp(line + length, "\r\n", 2) == 0 ? 2 : 1)));
                line[length] = 0;

                /* Joining files leaves their byte-order marks at the start of a line. */
                *ret = strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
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
