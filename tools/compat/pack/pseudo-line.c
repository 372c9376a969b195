/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <string.h>

#include "base/glob.h"
#include "compat/date.h"
#include "compat/pack/pseudo-line.h"
#include "tree/manifest-line.h"

#define BLANKS " \t"

/* Quotes and backslashes protect blanks. */
static int cut_word(char **text, const char *what, char **ret, Error *error) {
        char *word = *text + strspn(*text, BLANKS), *in = word, *out = word;
        bool quoted = false;

        for (; *in && (quoted || !strchr(BLANKS, *in)); in++)
                if (*in == '"')
                        quoted = !quoted;
                else
                        *out++ = *(in += in[0] == '\\' && in[1]);

        if (quoted)
                return error_set(error, -EINVAL, "the %s lacks its closing quote", what);
        if (out == word)
                return error_set(error, -EINVAL, "the %s is missing", what);

        *text = in + strspn(in, BLANKS);
        *out = 0;
        *ret = word;
        return 0;
}

static int cut_path(char **text, const char *what, char **ret, Error *error) {
        int r = cut_word(text, what, ret, error);

        return r < 0 || path_normalize(*ret) ? r : error_set(error, -EINVAL, "the %s has '..'", what);
}

static int split_link(char *text, PseudoDefinition *definition, Error *error) {
        int r = (definition->type == 'L' ? cut_path : cut_word)(&text, "target", &definition->rest, error);

        return r < 0 || !*text || *text == '#'
                       ? r
                       : error_set(error, -EINVAL, "'%s' is too much for a link", text);
}

static int split_attributes(char *text, PseudoDefinition *definition, Error *error) {
        static const char *const names[] = { "mode", "user", "group" };
        char *time;
        int r = 0;

        if (definition->has_mtime && (r = cut_word(&text, "time", &time, error)) >= 0)
                r = date_parse(time, &definition->mtime, error);
        for (size_t i = 0; r >= 0 && i < ELEMENTSOF(names); i++)
                r = cut_word(&text, names[i], &definition->attributes[i], error);

        definition->rest = text;
        if (r >= 0 && !*text && strchr("fs", definition->type))
                return error_set(error, -EINVAL, "the %s is missing",
                                 definition->type == 'f' ? "command" : "target");
        return r;
}

int pseudo_definition_split(char *text, PseudoDefinition *ret, Error *error) {
        char *type;

        *ret = (PseudoDefinition){};
        int r = cut_path(&text, "path", &ret->path, error);
        if (r >= 0)
                r = cut_word(&text, "type", &type, error);
        if (r < 0)
                return r;
        if (type[1] != 0 || !strchr("bBcCdDfFhiIlLmMRsSx", *type))
                return error_set(
                        error, -EINVAL,
                        "'%s' is not a type (b, c, d, f, h, i, l, m, s, x); a path with spaces needs quotes",
                        type);

        ret->type = *type == 'L' ? 'L' : tolower(*type);
        ret->has_mtime = ret->type != *type;
        ret->rest = text;
        if (ret->type == 'x')
                return 0;
        return strchr("hlL", *type) ? split_link(text, ret, error) : split_attributes(text, ret, error);
}

static void write_byte(FILE *line, uint8_t byte) {
        fprintf(line, byte <= ' ' || byte == '"' || byte == '\\' ? "\\%03o" : "%c", byte);
}

static void write_word(FILE *line, const char *before, const char *word, const char *after) {
        fputs(before, line);
        while (*word)
                write_byte(line, *word++);
        fputs(after, line);
}

/* A manifest would lose the blanks at the end of a value, so text always gets escapes. */
static void write_xattr(FILE *line, const char *text) {
        size_t length = strcspn(text, "=");
        const char *value = text + length + (text[length] == '=');
        int encoding = value[0] == '0' ? tolower((uint8_t) value[1]) : 0;

        if (!text[length] || encoding == 'x' || encoding == 's') {
                fprintf(line, " %s", text);
                return;
        }

        fprintf(line, " %.*s=0t", (int) length, text);
        for (const char *c = encoding == 't' ? value + 2 : value; *c; c++)
                if (encoding == 't' && c[0] == '\\' && isdigit((uint8_t) c[1]))
                        fputc(*c, line);
                else
                        write_byte(line, *(c += encoding == 't' && c[0] == '\\' && c[1]));
}

static void write_definition(FILE *line, const PseudoDefinition *definition) {
        char type = definition->type == 'f' ? 'r' : definition->type == 'h' ? 'l' : definition->type;

        write_word(line, "/", definition->path, " ");
        if (definition->has_mtime)
                fprintf(line, "%c %" PRIi64, toupper(type), definition->mtime);
        else
                fputc(type, line);
        for (size_t i = 0; i < ELEMENTSOF(definition->attributes) && definition->attributes[i]; i++)
                write_word(line, " ", definition->attributes[i], "");

        if (type == 'x')
                write_xattr(line, definition->rest);
        else if (strchr("slL", type))
                write_word(line, type == 'L' ? " \"/" : " \"", definition->rest, "\"");
        else
                fprintf(line, " %s", definition->rest);
        if (definition->namesake)
                write_word(line, " \"", definition->namesake, "\"");
}

int pseudo_definition_format(const PseudoDefinition *definition, char **ret, Error *error) {
        _cleanup_free_ char *text = NULL, *copy = NULL;
        size_t size;

        FILE *line = open_memstream(&text, &size);
        if (!line)
                return error_oom(error);

        write_definition(line, definition);
        if (fclose(line) != 0 || !(copy = strdup(text)))
                return error_oom(error);
        if (strpbrk(text, "\r\n"))
                return error_set(error, -EINVAL, "the definition has a line break");

        int r = manifest_line_parse(copy, &(ManifestLine){}, error);
        if (r >= 0)
                *ret = TAKE_PTR(text);
        return r;
}
