/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/escape.h"
#include "base/parse.h"
#include "base/text-file.h"
#include "base/unit-file.h"

#define BLANKS " \t"

typedef struct UnitParser {
        TextFile file;
        const UnitSyntax *syntax;
        void *userdata;

        unsigned *set_on_line; /* for each key, or 0 */
        bool in_section;
        size_t key;     /* of the current assignment */
        bool continued; /* the last line ended in a backslash */
} UnitParser;

static void parser_done(UnitParser *parser) {
        text_file_done(&parser->file);
        free(parser->set_on_line);
}

static bool is_comment_mark(char c) {
        return c == '#' || c == ';';
}

static bool is_end_or_comment(const char *text) {
        return !*text || (is_comment_mark(text[0]) && (!text[1] || strchr(BLANKS "#;", text[1])));
}

/* What a word processor or a web page leaves behind, and nobody means in a file name. */
static bool is_typographic(uint32_t c) {
        return c == 0xa0 || c == 0xfeff || (c >= 0x2000 && c <= 0x200f) || (c >= 0x2018 && c <= 0x201e) ||
               c == 0x2028 || c == 0x2029 || c == 0x202f || c == 0x2060 || c == 0x3000;
}

/* Refuses an unquoted value that was probably not meant literally: one with invisible characters, with what
 * systemd or a shell would expand, or with what may be a comment. */
static int check_unquoted(const char *value, Error *error) {
        for (const char *at = value; *at; at++) {
                uint32_t c = 0;

                if (utf8_decode(at, &c) > 0 && (is_typographic(c) || (c < 0x20 && c != '\t')))
                        return error_set(error, -EINVAL,
                                         "the value holds U+%04X; remove it, or quote the value", c);
                if ((c == '%' || c == '$') &&
                    (isalpha((uint8_t) at[1]) || (c == '$' && at[1] && strchr("{(_", at[1]))))
                        return error_set(
                                error, -EINVAL,
                                "specifiers and variables are not expanded; quote '%s' to mean just that",
                                value);
                if (is_comment_mark(*at) && (at == value || strchr(BLANKS, at[-1])))
                        return error_set(error, -EINVAL,
                                         "put a space after '%c' to start a comment, or quote the value",
                                         *at);
        }
        return 0;
}

static char *find_unquoted_end(char *text, bool one_word) {
        for (;;) {
                text += strcspn(text, BLANKS);

                char *next = text + strspn(text, BLANKS);
                if (one_word || is_end_or_comment(next))
                        return text;
                text = next;
        }
}

/* Cuts a value off the front of the text, and the blanks after it. */
static int take_value(char **text, bool one_word, char **ret, Error *error) {
        char *start = *text, *end;
        bool quoted = *start == '"' || *start == '\'';

        if (quoted) {
                end = strchr(start + 1, *start);
                if (!end)
                        return error_set(error, -EINVAL, "the quote is never closed");
                start++;
        } else
                end = find_unquoted_end(start, one_word);

        char *after = end + quoted;
        *text = after + strspn(after, BLANKS);
        if (!is_end_or_comment(*text) && (!one_word || *text == after))
                return error_set(error, -EINVAL, "text follows the closing quote");

        *end = 0;
        *ret = start;
        return quoted ? 0 : check_unquoted(start, error);
}

static int parse_values(UnitParser *parser, char *text, Error *error) {
        const UnitSyntax *syntax = parser->syntax;
        bool list = syntax->keys[parser->key].list, first_line = !parser->continued;
        size_t length = strlen(text);

        parser->continued = length > 0 && text[length - 1] == '\\';
        if (parser->continued && !list)
                return error_set(error, -EINVAL, "only a list can go on over several lines");
        if (parser->continued)
                text[length - 1] = 0;

        if (is_end_or_comment(text) && first_line && !parser->continued)
                return syntax->handler(parser->key, "", parser->userdata, error);

        while (!is_end_or_comment(text)) {
                char *value;

                int r = take_value(&text, list, &value, error);
                if (r >= 0)
                        r = syntax->handler(parser->key, value, parser->userdata, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Returns n_keys if there is no such key. */
static size_t find_key(const UnitSyntax *syntax, const char *name, size_t length) {
        size_t i = 0;

        while (i < syntax->n_keys &&
               (strncmp(syntax->keys[i].name, name, length) != 0 || syntax->keys[i].name[length]))
                i++;
        return i;
}

static const char *nearest_key(const UnitSyntax *syntax, const char *name) {
        const char *nearest = NULL;
        unsigned least = UINT_MAX;

        for (size_t i = 0; i < syntax->n_keys; i++) {
                unsigned distance = name_distance(syntax->keys[i].name, name);
                if (distance < least) {
                        least = distance;
                        nearest = syntax->keys[i].name;
                }
        }
        return nearest;
}

static int parse_key(UnitParser *parser, const char *name, Error *error) {
        const UnitSyntax *syntax = parser->syntax;

        if (!parser->in_section)
                return error_set(error, -EINVAL, "%s= must come after the line [%s]", name, syntax->section);

        parser->key = find_key(syntax, name, strlen(name));
        if (parser->key == syntax->n_keys)
                return error_set(error, -EINVAL, "unknown key %s=; the nearest known key is %s=", name,
                                 nearest_key(syntax, name));

        unsigned *earlier = &parser->set_on_line[parser->key];
        if (*earlier > 0 && !syntax->keys[parser->key].list)
                return error_set(error, -EINVAL, "%s= was already set on line %u", name, *earlier);

        *earlier = parser->file.line;
        return 0;
}

static int parse_section(UnitParser *parser, char *line, Error *error) {
        const char *section = parser->syntax->section;
        char *rest = line + 1, *name = text_strip(strsep(&rest, "]"));

        rest = rest ? text_strip(rest) : NULL;
        if (!rest || (*rest && !is_comment_mark(*rest)))
                return error_set(error, -EINVAL, "a section starts with a line such as [%s]", section);
        if (strcmp(name, section) != 0)
                return error_set(error, -EINVAL, "unknown section [%s]; the only one is [%s]", name,
                                 section);

        parser->in_section = true;
        return 0;
}

static int parse_line(UnitParser *parser, char *line, Error *error) {
        const UnitSyntax *syntax = parser->syntax;
        char *values = line;
        int r;

        if (is_comment_mark(*line) || (!*line && !parser->continued))
                return 0;

        if (parser->continued) {
                if (strchr(line, '=') && find_key(syntax, line, strcspn(line, "=" BLANKS)) < syntax->n_keys)
                        return error_set(error, -EINVAL, "a key follows a line that ends in a backslash");
        } else if (*line == '[')
                return parse_section(parser, line, error);
        else if (!strchr(line, '='))
                return error_set(error, -EINVAL, "'%.60s' is not of the form Key=value", line);
        else {
                r = parse_key(parser, text_strip(strsep(&values, "=")), error);
                if (r < 0)
                        return r;
        }

        r = parse_values(parser, text_strip(values), error);
        return r < 0 ? error_prefix(error, r, "%s=", syntax->keys[parser->key].name) : 0;
}

int unit_file_parse(int fd, const char *name, const UnitSyntax *syntax, void *userdata, Error *error) {
        _cleanup_(parser_done) UnitParser parser = {
                .file = { .fd = fd, .name = name },
                .syntax = syntax,
                .userdata = userdata,
                .set_on_line = calloc(syntax->n_keys, sizeof(unsigned)),
        };
        char *line;
        int r;

        if (!parser.set_on_line)
                return error_oom(error);

        while ((r = text_file_next(&parser.file, &line, error)) > 0) {
                r = parse_line(&parser, text_strip(line), error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", name, parser.file.line);
        }
        return r;
}
