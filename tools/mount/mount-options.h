/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The words after -o, as squashfuse takes them. */

#include "base/array.h"
#include "base/error.h"
#include "options/options.h"

/* Numbers that were not given are OPTION_UNSET. */
typedef struct MountOptions {
        int64_t offset, uid, gid, timeout_sec, notify_fd;
        char *subdir, *notify_pipe;
        bool is_read_only; /* in so many words */
        Buffer for_fuse;   /* the other words, each with a comma after it */
} MountOptions;

#define MOUNT_OPTIONS_NONE \
        ((MountOptions){ OPTION_UNSET, OPTION_UNSET, OPTION_UNSET, OPTION_UNSET, OPTION_UNSET })

void mount_options_done(MountOptions *options);

/* Takes words with commas between them; a backslash quotes the next character. It reads on after a wrong
 * word, so that whoever waits for a notification learns of the failure. */
int mount_options_parse(MountOptions *options, const char *text, Error *error);

/* The argument for libfuse, which the caller frees. NULL when memory runs out. */
char *mount_options_for_fuse(const MountOptions *options, const char *image_name, bool writable);

/* Writes 's' or 'f' to the pipe or descriptor, if there is one. It does not wait for a reader. */
void mount_options_notify(const MountOptions *options, bool mounted);
