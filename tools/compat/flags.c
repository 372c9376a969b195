/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/flags.h"

bool spellings_next(const char **spellings, Spelling *ret) {
        size_t length = strcspn(*spellings, " ");
        char *full = ret->full;

        assert(length < SPELLING_MAX);
        *(char *) mempcpy(ret->text, *spellings, length) = '\0';
        for (const char *c = ret->text; (*full = *c); c++)
                full += *c != '[' && *c != ']';

        *spellings += length + ((*spellings)[length] == ' ');
        return length > 0;
}

bool spellings_hold(const char *spellings, const char *word, size_t length) {
        for (Spelling spelling; spellings_next(&spellings, &spelling);)
                if ((length == strlen(spelling.full) || length == strcspn(spelling.text, "[")) &&
                    memcmp(spelling.full, word, length) == 0)
                        return true;
        return false;
}

const FrontendFlag *flags_find(const FrontendFlag *const *tables, const char *word, size_t length) {
        for (; *tables; tables++)
                for (const FrontendFlag *flag = *tables; flag->spellings; flag++)
                        if (spellings_hold(flag->spellings, word, length))
                                return flag;
        return NULL;
}

static bool spellings_hold_prefix(const char *spellings, const char *word, size_t length) {
        for (Spelling spelling; spellings_next(&spellings, &spelling);)
                if (strncmp(spelling.full, word, length) == 0)
                        return true;
        return false;
}

const FrontendFlag *
flags_find_prefix(const FrontendFlag *const *tables, const char *word, size_t length, bool *ret_ambiguous) {
        const FrontendFlag *found = NULL;
        size_t n = 0;

        for (; *tables; tables++)
                for (const FrontendFlag *flag = *tables; flag->spellings; flag++)
                        if (spellings_hold_prefix(flag->spellings, word, length)) {
                                found = flag;
                                n++;
                        }

        *ret_ambiguous = n > 1;
        return n == 1 ? found : NULL;
}
