/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes a regular file so that it appears under its name whole or not at all.
 *
 * The file is created without a name (O_TMPFILE), so a crash leaves nothing behind. Once it is complete and
 * synced, it is linked under its name, or linked under the name of base/temporary.h and renamed over the
 * previous file. Where O_TMPFILE cannot be used, it has that temporary name from the start.
 *
 * A file that another writer has put there meanwhile is never replaced. */

#include <sys/stat.h>

#include "base/descriptors.h"
#include "base/host-entry.h"
#include "base/report.h"

/* The strings and the entry are borrowed. */
typedef struct ReplacementSettings {
        const HostEntry *entry;
        const char *display_name; /* for messages */
        mode_t umask;             /* for a new file; one that replaces another takes its mode and owner */
        bool keep_unchanged;      /* leave a previous file that has the same bytes untouched */
} ReplacementSettings;

typedef struct Replacement {
        ReplacementSettings settings;
        int fd;              /* the new file, for reading and writing */
        mode_t execute_bits; /* added for those who may read it */
        bool has_temporary_name;
        bool has_previous;
        bool is_staged;    /* it is synced, and is to take the name */
        bool is_exchanged; /* the previous file has the temporary name */
        struct stat previous;
} Replacement;

#define REPLACEMENT_NONE ((Replacement){ .fd = -EBADF })

/* `previous` is the status of the regular file that has the name now, or NULL if there is none. */
int replacement_create(Replacement *replacement,
                       const ReplacementSettings *settings,
                       const struct stat *previous,
                       Error *error);

/* Returns 1, or 0 if `keep_unchanged` left the previous file. */
int replacement_publish(Replacement *replacement, Report *report, Error *error);

/* Publishes files that belong together, in order. All are synced before the first takes its name, and if one
 * cannot, those before it are taken back where the file system allows. A crash can still fall between two.
 * Returns 1 if any was published. */
int replacement_publish_all(Replacement *const *all, size_t n, Report *report, Error *error);

/* Whether `keep_unchanged` would leave the previous file. */
bool replacement_is_unchanged(const Replacement *replacement, const Report *report);

/* Opens the previous file for reading, or returns a negative value. */
int replacement_open_previous(const Replacement *replacement);

/* Discards the file unless it was published. */
void replacement_done(Replacement *replacement);
