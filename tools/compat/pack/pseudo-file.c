/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/temporary.h"
#include "compat/pack/pseudo-file.h"
#include "tree/manifest-line.h"

#define UTF8_MARK "\xef\xbb\xbf"

int pseudo_reader_open(PseudoReader *reader, const char *path, Error *error) {
        reader->stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
        return reader->stream ? 0 : error_set_errno(error, -errno, "-pf: cannot open %s", path);
}

int pseudo_reader_open_text(PseudoReader *reader, const char *text, Error *error) {
        reader->stream = fmemopen((char *) text, strlen(text), "r");
        return reader->stream ? 0 : error_oom(error);
}

void pseudo_reader_done(PseudoReader *reader) {
        if (reader->stream && reader->stream != stdin)
                (void) fclose(reader->stream);
        array_done(&reader->text);
}

/* Adds a line to the text, without its end and with a NUL after it. Returns 0 at the end of the file. */
static int read_line(PseudoReader *reader, Error *error) {
        Buffer *text = &reader->text;
        size_t start = text->n;
        int c;

        while ((c = getc_unlocked(reader->stream)) > 0 && c != '\n' && text->n <= TEXT_LINE_MAX)
                if (array_append(text, c) < 0)
                        return error_oom(error);

        if (ferror(reader->stream))
                return error_set_errno(error, -errno, "cannot read");
        if (c == 0)
                return error_set(error, -EINVAL, "there is a NUL byte; save the file as UTF-8");
        if (text->n > TEXT_LINE_MAX)
                return error_set(error, -EINVAL, "the line is longer than 1 MiB");
        if (c == EOF && text->n == start)
                return 0;
        if (c == EOF && reader->n_lines == 0 && memchr(text->items, '\r', text->n - 1))
                return error_set(error, -EINVAL,
                                 "the lines end in a carriage return; save the file with line feeds");

        reader->n_lines++;
        text->n -= text->n > start && text->items[text->n - 1] == '\r';
        if (array_reserve(text, 1) < 0)
                return error_oom(error);
        text->items[text->n] = 0;
        return 1;
}

static int join_lines(PseudoReader *reader, Error *error) {
        int r = 1;

        while (r > 0 && manifest_line_goes_on((char *) reader->text.items)) {
                reader->text.n--;
                r = read_line(reader, error);
        }
        return r ?: error_set(error, -EINVAL, "the last line ends in a backslash");
}

static char *skip_margin(const PseudoReader *reader) {
        char *text = (char *) reader->text.items;

        if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0 && reader->number == 1)
                text += strlen(UTF8_MARK);
        return text + strspn(text, " \t");
}

int pseudo_reader_next(PseudoReader *reader, char **ret, Error *error) {
        for (;;) {
                reader->text.n = 0;
                reader->number = reader->n_lines + 1;

                int r = read_line(reader, error);
                if (r <= 0)
                        return r;

                const char *text = skip_margin(reader);
                reader->has_data = strcmp(text, MANIFEST_DATA_MARKER) == 0;
                if (reader->has_data)
                        return 0;
                if (*text == 0 || *text == '#')
                        continue;

                r = join_lines(reader, error);
                *ret = skip_margin(reader);
                return r;
        }
}

int pseudo_spool(FILE *from, int *fd, Error *error) {
        char buffer[KIB(64)];
        size_t n;

        if (*fd < 0 && (*fd = temporary_open_scratch(NULL)) < 0)
                return error_set_errno(error, *fd, "cannot make a temporary file ($TMPDIR says where)");

        while ((n = fread(buffer, 1, sizeof(buffer), from)) > 0) {
                int r = write_all(*fd, buffer, n);
                if (r < 0)
                        return error_set_errno(error, r,
                                               "cannot write a temporary file ($TMPDIR says where)");
        }
        return ferror(from) ? error_set_errno(error, -errno, "cannot read") : 0;
}

int pseudo_reader_open_data(PseudoReader *reader, Error *error) {
        _cleanup_close_ int fd = -EBADF;
        struct stat status;
        off_t start = 0;
        char rule[2];

        if (fread(rule, sizeof(rule), 1, reader->stream) != 1 || memcmp(rule, "#\n", sizeof(rule)) != 0)
                return error_set(error, -EINVAL, "the data is damaged; were its line ends converted?");

        if (fstat(fileno(reader->stream), &status) == 0 && S_ISREG(status.st_mode)) {
                /* Otherwise the stream would move the position again when it is closed. */
                start = ftello(reader->stream);
                (void) fflush(reader->stream);
                fd = fcntl(fileno(reader->stream), F_DUPFD_CLOEXEC, 3);
        } else {
                int r = pseudo_spool(reader->stream, &fd, error);
                if (r < 0)
                        return r;
        }

        if (fd < 0 || lseek(fd, start, SEEK_SET) < 0)
                return error_set_errno(error, -errno, "cannot pass on the data");
        return TAKE_FD(fd);
}
