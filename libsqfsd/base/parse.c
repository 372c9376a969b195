/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *read_digits(const char *text, int64_t *ret) {
        char *end;

        if (!isdigit((uint8_t) text[0]))
                return NULL;

        errno = 0;
        *ret = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
        return errno == 0 ? end : NULL;
}

int parse_integer(const char *text, int64_t *ret, Error *error) {
        int64_t value;

        const char *end = read_digits(text + (text[0] == '-' || text[0] == '+'), &value);
        if (!end || *end)
                return error_set(error, -EINVAL, "'%s' is not a whole number of up to 63 bits", text);

        *ret = text[0] == '-' ? -value : value;
        return 0;
}

/* 0 for what is no unit. */
static int64_t unit_factor(const char *unit) {
        static const char letters[] = "KMGT";

        if (!*unit || strcasecmp(unit, "B") == 0)
                return 1;

        const char *letter = strchr(letters, toupper((uint8_t) *unit++));
        if (!letter || (*unit && strcasecmp(unit, "B") != 0 && strcasecmp(unit, "iB") != 0))
                return 0;
        return INT64_C(1) << 10 * (letter - letters + 1);
}

int parse_size(const char *text, int64_t *ret, Error *error) {
        int64_t whole = 0, fraction = 0, scale = 1;

        const char *end = read_digits(text, &whole);
        if (end && end[0] == '.' && isdigit((uint8_t) end[1]))
                for (end++; isdigit((uint8_t) *end) && scale < 1000000; end++, scale *= 10)
                        fraction = fraction * 10 + (*end - '0');

        int64_t factor = end ? unit_factor(end + (end[0] == ' ' && end[1])) : 0;
        if (factor == 0 || (factor == 1 && scale > 1))
                return error_set(error, -EINVAL, "'%s' is not a size such as 131072, 128K or 1M", text);
        if (whole > INT64_MAX / factor)
                return error_set(error, -EINVAL, "'%s' is too large", text);

        *ret = whole * factor + fraction * factor / scale;
        return 0;
}

int parse_boolean(const char *text, bool *ret, Error *error) {
        static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

        for (size_t i = 0; i < ELEMENTSOF(words); i++)
                if (strcasecmp(text, words[i]) == 0) {
                        *ret = i % 2;
                        return 0;
                }
        return error_set(error, -EINVAL, "'%s' is neither yes nor no", text);
}

unsigned name_distance(const char *a, const char *b) {
        enum {
                COMPARED_MAX = 64
        };
        unsigned row[COMPARED_MAX + 1];
        size_t n_a = strnlen(a, COMPARED_MAX), n_b = strnlen(b, COMPARED_MAX);

        for (size_t j = 0; j <= COMPARED_MAX; j++)
                row[j] = j;

        for (size_t i = 0; i < n_a; i++) {
                unsigned diagonal = row[0]++;

                for (size_t j = 0; j < n_b; j++) {
                        unsigned replaced = diagonal + (tolower((uint8_t) a[i]) != tolower((uint8_t) b[j]));

                        diagonal = row[j + 1];
                        row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
                }
        }
        return row[n_b];
}
