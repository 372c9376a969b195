/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/glob.h"
#include "base/text-file.h"
#include "compat/ng/text.h"

const char *ng_format_size(char buffer[FORMAT_MAX], uint64_t bytes) {
        static const char *const units[] = { "", "k", "M", "G", "T", "P", "E" };
        bool round_up = false;
        size_t unit = 0;

        for (; bytes > 1024; bytes /= 1024, unit++)
                round_up = bytes % 1024 >= 512;

        snprintf(buffer, FORMAT_MAX, "%" PRIu64 "%s", bytes + round_up, units[unit]);
        return buffer;
}

static void print_escaped(char *text, bool ends_line) {
        if (text && ends_line)
                text[strlen(text) - 1] = 0;

        _cleanup_free_ char *escaped = text ? escape_message(text) : NULL;
        printf("%s%s", escaped ?: "?", ends_line ? "\n" : "");
}

void ng_print(const char *format, ...) {
        _cleanup_free_ char *text = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (isatty(STDOUT_FILENO)) {
                if (vasprintf(&text, format, arguments) < 0)
                        text = NULL;
                print_escaped(text, format[strlen(format) - 1] == '\n');
        } else
                vprintf(format, arguments);
        va_end(arguments);
}

int ng_parse_number(
        const char *text, int base, uint32_t max, const char *what, uint32_t *ret, Error *error) {
        char *end;
        unsigned long long number = strtoull(text, &end, base);

        if (!isdigit((uint8_t) *text) || *end || number > max)
                return error_set(error, -EINVAL, "'%s' is not %s", text, what);

        *ret = number;
        return 0;
}

int ng_parse_root(const char *text, char **ret, Error *error) {
        *ret = strdup(text);
        if (!*ret)
                return error_oom(error);
        return path_normalize(*ret) && **ret
                       ? 0
                       : error_set(error, -EINVAL, "invalid root directory '%s'", text);
}

static void end_word(char **text, char *end) {
        *text = end + strspn(end, BLANKS);
        *end = 0;
}

char *ng_take_word(char **text) {
        char *word = *text;

        end_word(text, word + strcspn(word, BLANKS));
        return word;
}

char *ng_take_quoted(char **text) {
        char *word = *text, *in = word + 1, *out = word;

        if (*word != '"')
                return ng_take_word(text);

        for (; *in && *in != '"'; *out++ = *in++)
                in += in[0] == '\\' && (in[1] == '"' || in[1] == '\\');
        if (!*in || !strchr(BLANKS, in[1]))
                return NULL;

        *out = 0;
        end_word(text, in + 1);
        return word;
}

int ng_read_lines(const char *name, LineReader read_line, void *userdata, Error *error) {
        _cleanup_close_ int fd = open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = name };
        char *line;
        int r;

        while ((r = text_file_next(&file, &line, error)) > 0) {
                line += strspn(line, BLANKS);
                r = *line ? read_line(line, userdata, error) : 0;
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", name, file.line);
        }
        return r;
}
