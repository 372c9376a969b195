/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A folder for the targets that need files with names. */

#include <limits.h>
#include <string.h>

#include "fuzz.h"

static char scratch_folder[PATH_MAX], scratch_file[PATH_MAX];

static void scratch_remove(void) {
        (void) unlink(scratch_file);
        (void) rmdir(scratch_folder);
}

/* Makes the folder in $TMPDIR on the first call, and points $TMPDIR at it. `scratch_file` is the one name
 * that a target may create there. */
static inline void scratch_prepare(void) {
        if (*scratch_folder)
                return;

        const char *parent = getenv("TMPDIR") ?: "/tmp";
        fuzz_require(strlen(parent) < PATH_MAX / 2);
        stpcpy(stpcpy(scratch_folder, parent), "/sqfsd-fuzz-XXXXXX");
        fuzz_require(mkdtemp(scratch_folder));
        stpcpy(stpcpy(scratch_file, scratch_folder), "/input");
        fuzz_require(setenv("TMPDIR", scratch_folder, true) == 0 && atexit(scratch_remove) == 0);
}
