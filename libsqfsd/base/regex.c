/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>
#include <string.h>

#include "base/regex.h"

/* glibc's compiler recurses for each group, and writes every repetition out, in memory that grows with the
 * square of the result. Its matcher can recurse without end on a back-reference, which POSIX does not have
 * in this syntax. Each would end the daemon, and with it the jobs of others. */
#define NESTING_MAX 64
#define EXPANDED_SIZE_MAX 8192

/* From a '[' to its ']', or to the last character. */
static const char *skip_brackets(const char *at) {
        at += at[1] == '^';
        at += at[1] == ']';
        while (at[1] && *++at != ']')
                if (*at == '[' && at[1] && strchr(":.=", at[1])) {
                        const char *end = strstr(at + 2, (char[]){ at[1], ']', 0 });
                        at = end ? end + 1 : at;
                }
        return at;
}

/* How often the operator at `*at` writes out what is before it, at most. Moves to its last character. */
static uint64_t take_repetition(const char **at) {
        uint64_t most = **at == '+';

        if (**at == '{') {
                for (char *end; (*at)[1] && strchr("{,", **at); *at = *end ? end : end - 1) {
                        uint64_t count = strtoull(*at + 1, &end, 10);
                        most = MAX(most, MIN(count, EXPANDED_SIZE_MAX));
                }
        }
        return most + 1;
}

/* NULL if the pattern is within the limits. */
static const char *find_excess(const char *at) {
        uint64_t size = 0, atom = 0, groups[NESTING_MAX]; /* the last two are where those began */
        size_t depth = 0;

        for (; *at && size <= EXPANDED_SIZE_MAX; at++) {
                if (strchr("*+?{", *at)) {
                        size = atom + (size - atom + 1) * take_repetition(&at);
                        continue;
                }

                atom = size++;
                if (*at == '(' && depth == NESTING_MAX)
                        return "has groups that nest more than 64 deep";
                if (*at == '(')
                        groups[depth++] = atom;
                else if (*at == ')' && depth > 0)
                        atom = groups[--depth];
                else if (*at == '[')
                        at = skip_brackets(at);
                else if (*at == '\\' && at[1] && strchr("123456789", *++at))
                        return "has a back-reference";
        }
        return size > EXPANDED_SIZE_MAX ? "is too large, once its repetitions are written out" : NULL;
}

int regex_new(const char *pattern, regex_t **ret, Error *error) {
        char reason[128];

        *ret = NULL;
        if (!pattern)
                return 0;

        const char *excess = find_excess(pattern);
        if (excess)
                return error_set(error, -EINVAL, "the regular expression '%.60s' %s", pattern, excess);

        _cleanup_free_ regex_t *regex = malloc(sizeof(*regex));
        int r = regex ? regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB) : REG_ESPACE;
        if (r == REG_ESPACE)
                return error_oom(error);
        if (r != 0) {
                (void) regerror(r, regex, reason, sizeof(reason));
                return error_set(error, -EINVAL, "'%s' is not a regular expression: %s", pattern, reason);
        }

        *ret = TAKE_PTR(regex);
        return 0;
}

regex_t *regex_free(regex_t *regex) {
        if (regex)
                regfree(regex);
        free(regex);
        return NULL;
}
