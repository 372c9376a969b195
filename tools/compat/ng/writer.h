/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What tar2sqfs and gensquashfs share: the flags that say how the image is written. */

#include "compat/frontend.h"

extern const FrontendFlag writer_flags[];

/* What --defaults gives the root and the directories that are only implied. The time is also the image's. */
typedef struct WriterDefaults {
        uint32_t mode, uid, gid, mtime;
} WriterDefaults;

/* Sets the job's options from those flags. Returns 1, or 0 if it has printed help and there is no job. */
int writer_configure(Command *command, WriterDefaults *ret, Error *error);

/* To the options for the root, or for implied directories. */
int writer_pass_defaults(const WriterDefaults *defaults, struct DirectoryOptions *options, Error *error);
