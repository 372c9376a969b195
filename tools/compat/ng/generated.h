/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Options whose file the front end writes itself, in memory. */

#include "compat/frontend.h"

/* The caller checks the stream for errors. */
typedef int (*FileGenerator)(FILE *stream, void *userdata, Error *error);

/* `name` is for messages. */
int generate_option_file(Command *command,
                         const char *option,
                         const char *name,
                         FileGenerator generate,
                         void *userdata,
                         Error *error);
