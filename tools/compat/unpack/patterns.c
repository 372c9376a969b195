/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fnmatch.h>
#include <string.h>

#include "common/print.h"
#include "compat/unpack/patterns.h"

void patterns_done(Patterns *patterns) {
        for (size_t i = 0; i < patterns->compiled.n; i++)
                regex_free(patterns->compiled.items[i]);
        array_done(&patterns->compiled);
        hashmap_done(&patterns->nodes);
        arena_done(&patterns->arena);
}

size_t path_next_name(const char **path, const char **ret_name) {
        *ret_name = *path + strspn(*path, "/");
        *path = strchrnul(*ret_name, '/');
        return *path - *ret_name;
}

/* If a shell pattern can match one name only, turns it into that name. */
static bool unescape_literal(char *text) {
        for (const char *c = text; *c; c++)
                if (*c == '\\' ? !*++c : strchr("*?[", *c) || (strchr("+@!", *c) && c[1] == '('))
                        return false;

        for (const char *c = text; *c; c++) {
                c += *c == '\\';
                *text++ = *c;
        }
        *text = 0;
        return true;
}

static uint64_t node_key(const PatternNode *parent, const char *text) {
        return hash_bytes(text, strlen(text), PTR_TO_VALUE(parent));
}

static PatternNode *
find_child(const Patterns *patterns, const PatternNode *parent, const char *text, PatternSyntax syntax) {
        uint64_t key = node_key(parent, text);
        PatternNode *node;

        for (size_t cursor = 0; (node = VALUE_TO_PTR(hashmap_next(&patterns->nodes, key, &cursor)));)
                if (node->parent == parent && node->syntax == syntax && strcmp(node->text, text) == 0)
                        break;
        return node;
}

static int compile(Patterns *patterns, PatternNode *node, Error *error) {
        if (array_reserve(&patterns->compiled, 1) < 0)
                return error_oom(error);

        int r = regex_new(node->text, &node->regex, error);
        patterns->compiled.items[patterns->compiled.n++] = node->regex;
        return r;
}

int patterns_descend(Patterns *patterns,
                     PatternNode **node,
                     const char *text,
                     size_t length,
                     PatternSyntax syntax,
                     Error *error) {
        _cleanup_free_ char *piece = strndup(text, length);
        PatternNode *parent = *node;

        if (!piece)
                return error_oom(error);
        if (syntax == SYNTAX_SHELL && unescape_literal(piece))
                syntax = SYNTAX_LITERAL;
        if ((*node = find_child(patterns, parent, piece, syntax)))
                return 0;

        PatternNode *child = *node = arena_alloc(&patterns->arena, sizeof(*child));
        const char *kept = arena_copy(&patterns->arena, piece, strlen(piece));
        if (!child || !kept)
                return error_oom(error);

        *child = (PatternNode){ parent, kept, syntax };
        int r = syntax == SYNTAX_REGEX ? compile(patterns, child, error) : 0;
        if (r < 0)
                return r;
        if (syntax != SYNTAX_LITERAL)
                child->next_wildcard = TAKE_VALUE(parent->first_wildcard, child);
        return hashmap_add(&patterns->nodes, node_key(parent, kept), PTR_TO_VALUE(child)) < 0
                       ? error_oom(error)
                       : 0;
}

int patterns_add(
        Patterns *patterns, PatternNode *root, const char *text, PatternSyntax syntax, Error *error) {
        PatternNode *node = root;
        const char *rest = text, *piece;

        for (size_t length; (length = path_next_name(&rest, &piece)) > 0;) {
                if (syntax != SYNTAX_REGEX && length <= 2 && strspn(piece, ".") >= length)
                        print_warning("the pattern '%s' matches nothing: no entry is named '%.*s'", text,
                                      (int) length, piece);

                int r = patterns_descend(patterns, &node, piece, length, syntax, error);
                if (r < 0)
                        return r;
        }
        if (node == root)
                return error_set(error, -EINVAL, "the pattern '%s' has no name in it", text);

        node->is_last = true;
        return 0;
}

bool pattern_matches(const PatternNode *node, const char *name) {
        switch (node->syntax) {
        case SYNTAX_SHELL:
                return fnmatch(node->text, name, FNM_PATHNAME | FNM_PERIOD | FNM_EXTMATCH) == 0;
        case SYNTAX_REGEX:
                return regex_matches(node->regex, name);
        default:
                return strcmp(node->text, name) == 0;
        }
}

static int add_match(const PatternNode *node, PatternNodes *matches) {
        return node->is_last ? 1 : array_append(matches, node);
}

int patterns_advance(const Patterns *patterns,
                     const PatternNode *parent,
                     const char *name,
                     PatternNodes *matches) {
        const PatternNode *node = find_child(patterns, parent, name, SYNTAX_LITERAL);
        int r = node ? add_match(node, matches) : 0;

        for (node = parent->first_wildcard; node && r == 0; node = node->next_wildcard)
                if (pattern_matches(node, name))
                        r = add_match(node, matches);
        return r;
}
