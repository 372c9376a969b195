/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* -stream writes an image whose superblock follows its end, and -fix makes an ordinary image of that. */

#include "compat/frontend.h"

extern const FrontendFlag stream_flags[];

/* With -stream, sets the job's options and changes `output` to standard output. */
int stream_choose_output(Command *command, const char **output, Error *error);

int stream_fix(const char *path, Error *error);
