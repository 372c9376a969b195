/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/installed.h"

/* AT_EXECFN may be relative to a directory that the process has left since, so it is only the fallback. */
static char *program_path(void) {
        return realpath("/proc/self/exe", NULL) ?: realpath(VALUE_TO_PTR(getauxval(AT_EXECFN)), NULL);
}

char *installed_path(const char *const *places, const char *configured) {
        _cleanup_free_ char *program = getauxval(AT_SECURE) ? NULL : program_path();
        struct stat ours, theirs;

        if (!program || stat(program, &ours) < 0)
                return strdup(configured);

        for (int folder_length = strrchr(program, '/') - program; *places; places++) {
                char *path;
                if (asprintf(&path, "%.*s/%s", folder_length, program, *places) < 0)
                        return NULL;

                /* If the program is in a folder such as /tmp, any user could have put a file here. */
                if (stat(path, &theirs) == 0 && S_ISREG(theirs.st_mode) &&
                    (theirs.st_uid == ours.st_uid || theirs.st_uid == 0))
                        return path;
                free(path);
        }
        return strdup(configured);
}
