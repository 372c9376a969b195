/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reads the file that -pf names: lines, and perhaps data after them. A TextFile would not do, since a
 * carriage return may be part of a name here, and the data must be left unread in a pipe. */

#include <stdio.h>

#include "base/array.h"
#include "base/error.h"

typedef struct PseudoReader {
        FILE *stream;
        unsigned n_lines; /* read so far */
        unsigned number;  /* of the line on which the last definition starts */
        bool has_data;
        Buffer text;
} PseudoReader;

/* "-" is standard input. The reader starts zeroed. */
int pseudo_reader_open(PseudoReader *reader, const char *path, Error *error);
/* For an argument of -p, which is not empty and must outlast the reader. */
int pseudo_reader_open_text(PseudoReader *reader, const char *text, Error *error);
void pseudo_reader_done(PseudoReader *reader);

/* Returns 1 and a definition, which lasts until the next call; or 0 where the lines end. */
int pseudo_reader_next(PseudoReader *reader, char **ret, Error *error);

/* After the lines, if `has_data`: returns a descriptor of a regular file, whose position is at the data. */
int pseudo_reader_open_data(PseudoReader *reader, Error *error);

/* Adds all that is left in `from` to a temporary file, which it makes if `*fd` is negative. */
int pseudo_spool(FILE *from, int *fd, Error *error);
