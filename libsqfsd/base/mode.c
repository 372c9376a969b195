/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mode.h"

/* Takes the letters of `letters` off the text, and returns the union of their bits. */
static uint32_t take_letters(const char **text, const char *letters, const uint32_t *bits) {
        uint32_t all = 0;

        for (const char *letter; **text && (letter = strchr(letters, **text)); ++*text)
                all |= bits[letter - letters];
        return all;
}

/* What follows an operator, as bits for everybody. */
static uint32_t take_permissions(const char **text, uint32_t mode) {
        static const char classes[] = "ogu";
        const char *copied = **text ? strchr(classes, **text) : NULL;
        uint32_t search = S_ISDIR(mode) || (mode & 0111) ? 0111 : 0;

        if (!copied)
                return take_letters(text, "rwxXst",
                                    (const uint32_t[]){ 0444, 0222, 0111, search, 06000, 01000 });
        ++*text;
        return (mode >> 3 * (copied - classes) & 7) * 0111;
}

static bool take_octal(const char **text, uint32_t *mode) {
        char *end;
        unsigned long bits = strtoul(*text, &end, 8);

        *text = end;
        *mode = (*mode & ~ALLPERMS) | (bits & ALLPERMS);
        return bits <= ALLPERMS;
}

static bool take_symbolic(const char **text, uint32_t *mode) {
        uint32_t who = take_letters(text, "ugoa", (const uint32_t[]){ 04700, 02070, 01007, 07777 }) ?: 0777;
        const char *start = *text;

        while (**text && strchr("+-=", **text)) {
                char sign = *(*text)++;
                uint32_t bits = take_permissions(text, *mode) & who;

                *mode = sign == '-' ? *mode & ~bits : (sign == '=' ? *mode & ~who : *mode) | bits;
        }
        return *text > start;
}

static bool take_clauses(const char *text, uint32_t *mode) {
        text += strspn(text, ",");
        do {
                bool valid = (*text >= '0' && *text <= '7' ? take_octal : take_symbolic)(&text, mode);
                if (!valid || (*text && *text != ','))
                        return false;
                text += strspn(text, ",");
        } while (*text);
        return true;
}

int mode_change_check(const char *change, Error *error) {
        if (!take_clauses(change, &(uint32_t){ 0 }))
                return error_set(error, -EINVAL, "'%s' is not a mode such as 644 or u+rw,go-w", change);
        return 0;
}

uint32_t mode_change_apply(const char *change, uint32_t mode) {
        if (change)
                (void) take_clauses(change, &mode);
        return mode;
}
