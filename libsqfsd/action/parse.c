/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Recursive descent over the grammar in action.h. */

#include <string.h>

#include "action/parse.h"

#define BLANKS " \t"

typedef struct ActionParser {
        CallParser context;
        const char *at;
} ActionParser;

static void skip_blanks(ActionParser *parser) {
        parser->at += strspn(parser->at, BLANKS);
}

static bool accept_token(ActionParser *parser, const char *token) {
        skip_blanks(parser);
        if (strncmp(parser->at, token, strlen(token)) != 0)
                return false;

        parser->at += strlen(token);
        return true;
}

static int expected(const ActionParser *parser, const char *what, Error *error) {
        return *parser->at ? error_set(error, -EINVAL, "expected %s before '%.20s'", what, parser->at)
                           : error_set(error, -EINVAL, "expected %s at the end", what);
}

/* A single '&' or '|' is an ordinary character. */
static bool ends_word(const char *at) {
        return strchr("()!,@" BLANKS, *at) || (strchr("&|", *at) && at[1] == *at);
}

/* Appends the word and a NUL. Quotes protect what would end it, and a backslash any one character. */
static int take_word(ActionParser *parser, const char *what, Buffer *word, Error *error) {
        bool quoted = false;

        skip_blanks(parser);
        if (ends_word(parser->at))
                return expected(parser, what, error);

        for (; *parser->at && (quoted || !ends_word(parser->at)); parser->at++) {
                if (*parser->at == '"') {
                        quoted = !quoted;
                        continue;
                }
                if (*parser->at == '\\' && !*++parser->at)
                        return expected(parser, "a character after the backslash", error);
                if (array_append(word, *parser->at) < 0)
                        return error_oom(error);
        }
        if (quoted)
                return expected(parser, "a closing quote", error);
        return array_append(word, 0) < 0 ? error_oom(error) : 0;
}

static int take_keyword(ActionParser *parser, const Keyword *table, const Keyword **ret, Error *error) {
        _cleanup_array_ Buffer word = {};

        skip_blanks(parser);
        const char *start = parser->at;

        int r = take_word(parser, table == test_keywords ? "a test" : "an action", &word, error);
        if (r < 0)
                return r;

        for (*ret = table; (*ret)->name; ++*ret)
                if (strcmp((*ret)->name, (char *) word.items) == 0)
                        return 0;

        parser->at = start;
        return error_set(error, -EINVAL, "there is no %s '%s'", table == test_keywords ? "test" : "action",
                         (char *) word.items);
}

/* Returns how many there are. */
static int take_arguments(ActionParser *parser, Call *call, Error *error) {
        Arena *arena = &parser->context.list->arena;
        _cleanup_array_ Buffer words = {};
        int n = 0;

        if (!accept_token(parser, "(") || accept_token(parser, ")"))
                return 0;

        do {
                int r = take_word(parser, "an argument", &words, error);
                if (r < 0)
                        return r;
                n++;
        } while (accept_token(parser, ","));
        if (!accept_token(parser, ")"))
                return expected(parser, "',' or ')'", error);

        char *joined = arena_copy(arena, words.items, words.n);
        call->first = arena_copy(arena, words.items, words.n);
        if (!joined || !call->first)
                return error_oom(error);

        for (size_t i = 0; i + 1 < words.n; i++)
                joined[i] = joined[i] ?: ',';
        call->arguments = joined;
        call->second = strchr(call->first, 0) + 1;
        return n;
}

static int check_call(ActionParser *parser, Call *call, int n_arguments, Error *error) {
        const Keyword *keyword = call->keyword;

        if (n_arguments < keyword->least || n_arguments > keyword->most)
                return error_set(error, -EINVAL, "too %s arguments",
                                 n_arguments < keyword->least ? "few" : "many");
        if (keyword->needs_tree && parser->context.during_scan)
                return error_set(error, -EINVAL, "this test needs the whole tree; use prune, not exclude");

        parser->context.list->needs_host_paths |= keyword->needs_host;
        return keyword->parse ? keyword->parse(&parser->context, call, error) : 0;
}

static int take_call(ActionParser *parser, const Keyword *table, const Call **ret, Error *error) {
        Call *call = arena_alloc(&parser->context.list->arena, sizeof(*call));
        if (!call)
                return error_oom(error);

        skip_blanks(parser);
        const char *start = parser->at;

        int r = take_keyword(parser, table, &call->keyword, error) ?: take_arguments(parser, call, error);
        if (r < 0)
                return r;

        r = check_call(parser, call, r, error);
        if (r < 0) {
                parser->at = start;
                return error_prefix(error, r, "%s", call->keyword->name);
        }

        *ret = call;
        return 0;
}

static int take_expression(ActionParser *parser, const Term **ret, Error *error);

static int take_term(ActionParser *parser, Term *term, Error *error) {
        while (accept_token(parser, "!"))
                term->n_negations++;
        if (!accept_token(parser, "("))
                return take_call(parser, test_keywords, &term->test, error);

        int r = take_expression(parser, &term->bracketed, error);
        return r < 0 || accept_token(parser, ")") ? r : expected(parser, "'&&', '||' or ')'", error);
}

static int take_expression(ActionParser *parser, const Term **ret, Error *error) {
        bool is_or = false;

        if (parser->context.depth++ > ACTION_NESTING_MAX)
                return error_set(error, -EINVAL, "expressions nest more than %d deep", ACTION_NESTING_MAX);

        do {
                Term *term = arena_alloc(&parser->context.list->arena, sizeof(*term));
                if (!term)
                        return error_oom(error);

                term->is_or = is_or;
                int r = take_term(parser, term, error);
                if (r < 0)
                        return r;

                *ret = term;
                ret = &term->next;
        } while ((is_or = accept_token(parser, "||")) || accept_token(parser, "&&"));

        parser->context.depth--;
        return 0;
}

static int take_rest(ActionParser *parser, const Term **ret, Error *error) {
        int r = take_expression(parser, ret, error);

        return r < 0 || !*parser->at ? r : expected(parser, "'&&' or '||'", error);
}

int parse_inner_expression(const CallParser *parser, const char *text, const Term **ret, Error *error) {
        return take_rest(&(ActionParser){ *parser, text }, ret, error);
}

static int take_action(ActionParser *parser, Action *action, Error *error) {
        int r = take_call(parser, action_keywords, &action->call, error);
        if (r < 0)
                return r;
        if (!accept_token(parser, "@"))
                return expected(parser, "'@'", error);

        parser->context.during_scan = action->call->keyword->opcode == ACTION_EXCLUDE;
        return take_rest(parser, &action->expression, error);
}

int action_list_add(ActionList *list, const char *text, ActionLog log, Error *error) {
        ActionParser parser = { .context.list = list, .at = text };
        Action action = { .log = log };

        int r = take_action(&parser, &action, error);
        if (r < 0)
                return error_prefix(error, r, "column %td", parser.at - text + 1);
        return array_append(&list->actions, action) < 0 ? error_oom(error) : 0;
}

const char *action_log_prefix(ActionLog log) {
        static const char *const prefixes[] = { "", "log-false:", "log-true:", "log:" };

        return prefixes[log];
}

int action_list_add_option(ActionList *list, const char *value, Error *error) {
        ActionLog log = LOG_IF_FALSE | LOG_IF_TRUE;

        while (strncmp(value, action_log_prefix(log), strlen(action_log_prefix(log))) != 0)
                log--;
        return action_list_add(list, value + strlen(action_log_prefix(log)), log, error);
}

void action_list_done(ActionList *list) {
        for (size_t i = 0; i < list->regexes.n; i++)
                regex_free(list->regexes.items[i]);
        array_done(&list->regexes);
        array_done(&list->actions);
        arena_done(&list->arena);
}
