/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* An output that appears whole or not at all. It is built in a file without a name and then published:
 * renamed into place, or copied to a stream or a block device. */

#include <sys/stat.h>

#include "base/report.h"
#include "io/io.h"

typedef struct OutputSettings {
        int fd;                   /* a directory if `name` is set; else a stream or a block device */
        const char *name;         /* one component */
        const char *display_name; /* for messages */
        bool force;
        bool keep_unchanged; /* leave an output that already has these bytes untouched */
        mode_t umask;        /* the caller's */
        bool always_stage;   /* fail sooner than overwrite a block device early: it may be an input too */
} OutputSettings;

typedef struct Output Output;

/* Refuses an existing output without `force`. `ring` may be NULL. The settings are borrowed. */
int output_open(const OutputSettings *settings, Ring *ring, Report *report, Output **ret, Error *error);

/* Discards whatever was not published. */
Output *output_free(Output *output);
DEFINE_CLEANUP(Output *, output_free);

/* Open for reading and writing at any offset. */
const IoFile *output_file(const Output *output);

/* Whether a failure now would leave what was there before. Only a block device can lose it early. */
bool output_is_untouched(const Output *output);

/* The name of an output that is a regular file in a directory; else NULL. */
const char *output_entry_name(const Output *output);

/* For such an output: one more regular file in its directory, which is published just before it. */
#define OUTPUT_COMPANIONS_MAX 3
int output_add_companion(
        Output *output, const char *name, const char *display_name, const IoFile **ret, Error *error);

/* Likewise: whether its directory has an entry of this name that is no companion. */
bool output_has_other_file(const Output *output, const char *name);

/* Opens the regular file that the output would replace, or returns a negative value. */
int output_open_previous(const Output *output);

/* Whether output_publish() would return 0. */
bool output_is_unchanged(const Output *output, uint64_t size);

/* Whether a directory entry is the output, a companion or a temporary file of theirs, which a scan must
 * leave out. */
bool output_is_entry(const Output *output, const struct stat *directory, const char *name);

/* Gives a regular file the execute bits of `mode` when it is published. */
void output_set_executable(Output *output, mode_t mode);

/* Fails as output_publish() would if the target is a block device that is too small. */
int output_check_room(const Output *output, uint64_t size, Error *error);

/* Cuts the output to `size`, syncs and publishes it, unless another writer got there first or the job was
 * canceled. Returns 1, or 0 if `keep_unchanged` left the old file. */
int output_publish(Output *output, uint64_t size, Error *error);
