/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/host-id.h"
#include "tree/manifest-line.h"
#include "tree/xattr.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define OCTAL_DIGITS "01234567"

/* Reads one byte, which may be written as \c or \NNN. */
static char take_byte(char **text) {
        char *at = *text;

        if (at[0] != '\\' || at[1] == 0)
                return *(*text)++;
        if (at[1] > '3' || strspn(at + 1, OCTAL_DIGITS) < 3) {
                *text += 2;
                return at[1];
        }
        *text += 4;
        return (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0');
}

/* Cuts off a word, in which quotes and backslashes protect the bytes that would end it. */
static int take_until(char **text, const char *ends, const char *what, char **ret, Error *error) {
        char *word = *text + strspn(*text, BLANKS), *in = word, *out = word;
        bool quoted = false;

        while (*in && (quoted || !strchr(ends, *in)))
                if (*in == '"') {
                        quoted = !quoted;
                        in++;
                } else if ((*out++ = take_byte(&in)) == 0)
                        return error_set(error, -EINVAL, "the %s has a NUL byte", what);

        if (quoted)
                return error_set(error, -EINVAL, "the %s lacks its closing quote", what);
        if (out == word)
                return error_set(error, -EINVAL, "the %s is missing", what);
        if (*ends == '=' && *in != '=')
                return error_set(error, -EINVAL, "'=' must follow the %s, with no space", what);

        *text = in + (*in != 0);
        *out = 0;
        *ret = word;
        return 0;
}

static int take_word(char **text, const char *what, char **ret, Error *error) {
        return take_until(text, BLANKS, what, ret, error);
}

static bool parse_digits(const char *word, int base, uint64_t most, uint64_t *ret) {
        if (*word == 0 || word[strspn(word, base == 8 ? OCTAL_DIGITS : DIGITS)] != 0)
                return false;

        *ret = strtoull(word, NULL, base);
        return *ret <= most;
}

static int take_number(char **text, const char *what, uint64_t *ret, Error *error) {
        char *word;

        int r = take_word(text, what, &word, error);
        if (r >= 0 && !parse_digits(word, 10, INT64_MAX, ret))
                return error_set(error, -EINVAL, "the %s '%s' is not a decimal number", what, word);
        return r;
}

static int take_mode(char **text, uint32_t *ret, Error *error) {
        uint64_t mode;
        char *word;

        int r = take_word(text, "mode", &word, error);
        if (r < 0)
                return r;
        if (!parse_digits(word, 8, ALLPERMS, &mode))
                return error_set(error, -EINVAL, "the mode '%s' is not an octal number up to 7777", word);

        *ret = mode;
        return 0;
}

static int take_id(char **text, bool is_group, uint32_t *ret, Error *error) {
        const char *what = is_group ? "group" : "user";
        uint64_t id = 0;
        char *word;

        int r = take_word(text, what, &word, error);
        if (r < 0)
                return r;
        if (strcmp(word, "root") == 0 || parse_digits(word, 10, UINT32_MAX, &id))
                *ret = id;
        else if (!host_id_by_name(word, is_group, ret))
                return error_set(error, -EINVAL,
                                 "the %s '%s' is neither a 32-bit number nor a name on this host", what,
                                 word);
        return 0;
}

static int take_time(char **text, int64_t *ret, Error *error) {
        static const char *const formats[] = { "%F", "%F %R", "%F %T", "%FT%T" };
        uint64_t seconds;
        char *word;

        int r = take_word(text, "time", &word, error);
        if (r < 0)
                return r;

        if (parse_digits(word + (*word == '@'), 10, UINT32_MAX, &seconds)) {
                *ret = seconds;
                return 0;
        }
        for (size_t i = 0; i < ELEMENTSOF(formats); i++) {
                struct tm date = {};
                const char *rest = strptime(word, formats[i], &date);
                if (!rest || (*rest && strcmp(rest, "Z") != 0 && strcmp(rest, " UTC") != 0))
                        continue;

                /* timegm() would make February 30 a day in March. */
                int day = date.tm_mday;
                *ret = timegm(&date);
                if (date.tm_mday == day && *ret >= 0 && *ret <= UINT32_MAX)
                        return 0;
        }
        return error_set(
                error, -EINVAL,
                "the time '%s' is neither seconds since 1970 nor like \"2024-01-31 12:00:00\", up to 2106",
                word);
}

static ssize_t decode_hex(const char *text, uint8_t *out) {
        size_t length = strlen(text);

        if (length % 2 != 0 || strspn(text, DIGITS "abcdefABCDEF") != length)
                return -EINVAL;
        for (size_t i = 0; i < length; i += 2)
                out[i / 2] = strtoul((char[]){ text[i], text[i + 1], 0 }, NULL, 16);
        return length / 2;
}

static ssize_t decode_base64(const char *text, uint8_t *out) {
        static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" DIGITS "+/";
        size_t length = strspn(text, alphabet), n = 0;
        uint32_t bits = 0;

        if (length % 4 == 1 || text[length + strspn(text + length, "=")] != 0)
                return -EINVAL;
        for (size_t i = 0; i < length; i++) {
                bits = bits << 6 | (strchr(alphabet, text[i]) - alphabet);
                if (i % 4 != 0)
                        out[n++] = bits >> (6 - i % 4 * 2);
        }
        return n;
}

static ssize_t decode_escapes(char *text, uint8_t *out) {
        size_t n = 0;

        while (*text)
                out[n++] = take_byte(&text);
        return n;
}

ssize_t manifest_decode_value(char *value) {
        switch (value[0] == '0' ? tolower((uint8_t) value[1]) : 0) {
        case 'x':
                return decode_hex(value + 2, (uint8_t *) value);
        case 's':
                return decode_base64(value + 2, (uint8_t *) value);
        case 't':
                return decode_escapes(value + 2, (uint8_t *) value);
        default:
                return strlen(value);
        }
}

int manifest_parse_xattr(char *text, Xattr *ret, Error *error) {
        char *name;

        int r = take_until(&text, "=" BLANKS, "xattr's name", &name, error);
        if (r < 0)
                return r;

        const char *encoding = *text && tolower((uint8_t) text[1]) == 'x' ? "hexadecimal" : "base64";
        ssize_t size = manifest_decode_value(text);
        if (size < 0)
                return error_set(error, -EINVAL, "the value is not valid %s", encoding);

        *ret = (Xattr){ name, (const uint8_t *) text, size };
        return xattr_check(name, size, error);
}

/* A target is the rest of the line as it stands, unless it is quoted. */
static int take_target(char **text, const char **ret, Error *error) {
        char *target = *text + strspn(*text, BLANKS);
        int r = 0;

        if (*target == '"' || *target == 0)
                r = take_word(text, "target", &target, error);
        else
                *text = strchr(target, 0);
        *ret = target;
        return r;
}

static int take_ipc_type(char **text, uint32_t *mode, Error *error) {
        char *word;

        int r = take_word(text, "kind (f for a FIFO, s for a socket)", &word, error);
        if (r < 0)
                return r;
        if (strcmp(word, "f") != 0 && strcmp(word, "s") != 0)
                return error_set(error, -EINVAL, "the kind '%s' is neither f (a FIFO) nor s (a socket)",
                                 word);

        *mode |= *word == 'f' ? S_IFIFO : S_IFSOCK;
        return 0;
}

static int take_file_range(char **text, ManifestLine *line, Error *error) {
        uint64_t was_sparse;

        int r = take_number(text, "size", &line->file.size, error);
        if (r >= 0)
                r = take_number(text, "offset", &line->file.offset, error);
        if (r >= 0 && **text)
                r = take_number(text, "sparse flag", &was_sparse, error);
        return r;
}

static int take_definition(char **text, char type, ManifestLine *line, Error *error) {
        line->has_mtime = isupper(type);

        int r = line->has_mtime ? take_time(text, &line->mtime, error) : 0;
        if (r >= 0)
                r = take_mode(text, &line->mode, error);
        if (r >= 0)
                r = take_id(text, false, &line->uid, error);
        if (r >= 0)
                r = take_id(text, true, &line->gid, error);
        if (r < 0)
                return r;

        switch (tolower(type)) {
        case 'm':
                line->action = MANIFEST_MODIFY;
                return 0;
        case 'd':
                line->mode |= S_IFDIR;
                return 0;
        case 's':
                line->mode = S_IFLNK | ACCESSPERMS;
                return take_target(text, &line->target, error);
        case 'i':
                return take_ipc_type(text, &line->mode, error);
        case 'r':
                line->mode |= S_IFREG;
                return take_file_range(text, line, error);
        default:
                line->mode |= tolower(type) == 'b' ? S_IFBLK : S_IFCHR;
                r = take_number(text, "major number", &line->device.major, error);
                if (r >= 0)
                        r = take_number(text, "minor number", &line->device.minor, error);
                return r < 0 ? r
                             : inode_set_device(&(Inode){}, line->device.major, line->device.minor, error);
        }
}

bool manifest_line_goes_on(const char *text) {
        size_t length = strlen(text), n = 0;

        while (n < length && text[length - 1 - n] == '\\')
                n++;
        return n % 2 == 1;
}

int manifest_line_join(TextFile *file, char *line, Buffer *joined, Error *error) {
        for (joined->n = 0;;) {
                bool goes_on = manifest_line_goes_on(line);

                if (buffer_append(joined, line, strlen(line) + (goes_on ? -1 : 1)) < 0)
                        return error_oom(error);
                if (!goes_on)
                        return 0;

                int r = text_file_next(file, &line, error);
                if (r <= 0)
                        return r ?: text_file_error(file, error, "the last line ends in a backslash");
        }
}

/* Strips blanks from both ends, but for one that a backslash makes part of the last word. */
static char *strip_line(char *line) {
        char *end = strchr(line, 0);

        while (end > line && strchr(" \t", end[-1]))
                end--;

        char blank = TAKE_VALUE(*end, 0);
        if (blank && manifest_line_goes_on(line))
                memcpy(end, (char[]){ blank, 0 }, 2);
        return line + strspn(line, " \t");
}

static int take_link(char **text, char type, ManifestLine *line, Error *error) {
        char *target = NULL, *namesake = NULL;

        int r = take_word(text, "target", &target, error);
        if (r >= 0 && type == 'l' && (*text)[strspn(*text, BLANKS)] == '"')
                r = take_word(text, "second target", &namesake, error);

        line->action = MANIFEST_LINK;
        line->to_host = type == 'l';
        line->target = target;
        line->namesake = namesake;
        return r;
}

int manifest_line_parse(char *text, ManifestLine *ret, Error *error) {
        char *path, *type = NULL;

        text = strip_line(text);
        int r = take_word(&text, "path", &path, error);
        if (r >= 0)
                r = take_word(&text, "type", &type, error);
        if (r < 0)
                return r;
        if (type[1] != 0 || !strchr("bBcCdDfFiIlLmMrRsSx", *type))
                return error_set(
                        error, -EINVAL,
                        "'%s' is not a type (b, c, d, i, l, m, s, x); a path with spaces needs quotes",
                        type);
        if (tolower(*type) == 'f')
                return error_set(error, -EINVAL,
                                 "type '%s' runs a command, which is refused; put the file into the source",
                                 type);

        *ret = (ManifestLine){ .action = MANIFEST_CREATE, .path = path };
        if (*type == 'x') {
                ret->action = MANIFEST_SET_XATTR;
                return manifest_parse_xattr(text, &ret->xattr, error);
        }

        r = tolower(*type) == 'l' ? take_link(&text, *type, ret, error)
                                  : take_definition(&text, *type, ret, error);
        if (r < 0)
                return r;

        text += strspn(text, BLANKS);
        if (*text != 0 && *text != '#')
                return error_set(error, -EINVAL, "'%s' is too much for type '%s'", text, type);
        return 0;
}
