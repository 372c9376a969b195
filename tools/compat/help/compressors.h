/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The lists of compressors in the help. Scripts parse them, so they have the original's layout. */

#include "compat/frontend.h"

bool compressor_is_available(const char *name);

/* A name a line. `usual` is marked as the default, and may be NULL. */
void compressors_print_names(FILE *stream, const char *indent, const char *usual);

/* The -X flags of one compressor, or of all under their names. */
void compressor_print_flags(const Frontend *frontend, const char *name);
void compressors_print_flags(const Frontend *frontend, const char *usual);
