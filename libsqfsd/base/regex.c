/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/regex.h"

int regex_new(const char *pattern, regex_t **ret, Error *error) {
        char reason[128];

        *ret = NULL;
        if (!pattern)
                return 0;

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
