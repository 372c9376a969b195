/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a program needs in its environment to see the image, whatever its parent has left there. */

#include "preload/preload.h"

#include <stdio.h>

/* With an auditor, the loader lays out thread-local storage before it has seen the program's libraries.
 * Those such as jemalloc then need more of it to spare. */
#define TUNABLE "glibc.rtld.optional_static_tls="

typedef struct NeededVariable {
        const char *name, *item;
        const char *sign; /* that it is there, if not the whole item */
} NeededVariable;

#define N_NEEDED 4

static NeededVariable needed(size_t index) {
        const NeededVariable all[N_NEEDED] = {
                { "LD_PRELOAD", preload()->settings.library },
                { "LD_AUDIT", preload()->settings.library },
                { "GLIBC_TUNABLES", TUNABLE "4096", TUNABLE },
                { EXEC_VARIABLE, preload()->folder, "/" },
        };

        return all[index];
}

static const char *value_of(const char *entry, const char *name) {
        size_t size = strlen(name);

        return strncmp(entry, name, size) == 0 && entry[size] == '=' ? entry + size + 1 : NULL;
}

size_t environment_room(char *const *given) {
        size_t room = (N_NEEDED + 1) * sizeof(char *);

        for (size_t i = 0; preload() && i < N_NEEDED; i++) {
                room += strlen(needed(i).name) + strlen(needed(i).item) + sizeof("=:");
                for (char *const *entry = given; entry && *entry; entry++)
                        room += value_of(*entry, needed(i).name) ? strlen(*entry) : 0;
        }
        for (; given && *given; given++)
                room += sizeof(char *);
        return room;
}

char **environment_complete(char *const *given, void *room) {
        char **entries = room;
        size_t n = 0;

        if (!preload())
                return (char **) given;

        for (; given && given[n]; n++)
                entries[n] = given[n];

        char *text = (char *) (entries + n + N_NEEDED + 1);
        for (size_t i = 0; i < N_NEEDED; i++) {
                NeededVariable variable = needed(i);
                const char *old = NULL;
                size_t at = 0;

                while (at < n && !(old = value_of(entries[at], variable.name)))
                        at++;
                if (old && strstr(old, variable.sign ?: variable.item))
                        continue;

                /* Ours comes last, as a sanitizer's library insists on being first. */
                n += at == n;
                entries[at] = text;
                text = stpcpy(stpcpy(text, variable.name), "=");
                if (old && *old)
                        text = stpcpy(stpcpy(text, old), ":");
                text = stpcpy(text, variable.item) + 1;
        }
        entries[n] = NULL;
        return entries;
}

/* glibc starts the shell for these two by itself, with the process's own environment. */
static void restore_environment(void) {
        _cleanup_free_ void *room = malloc(environment_room(environ));
        char **entries = room && preload() ? environment_complete(environ, room) : NULL;

        for (; entries && *entries; entries++)
                for (size_t i = 0; i < N_NEEDED; i++) {
                        const char *name = needed(i).name, *value = value_of(*entries, name);

                        if (value && value != getenv(name))
                                (void) setenv(name, value, true);
                }
}

WRAPPER int system(const char *command) {
        restore_environment();
        return NEXT(system)(command);
}

WRAPPER FILE *popen(const char *command, const char *mode) {
        restore_environment();
        return NEXT(popen)(command, mode);
}
