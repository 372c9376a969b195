/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes to a pipe, a socket, a terminal or a file, at the descriptor's own position and on the calling
 * thread. A reader that stalls cannot hold up a cancel, and one that leaves gives -EPIPE, never SIGPIPE. The
 * descriptor's flags, which the client shares, stay as they are. One thread at a time. */

#include <sys/uio.h>

#include "base/report.h"
#include "io/io.h"

typedef struct OutputStream OutputStream;

/* The descriptor, the name (for messages) and the report are borrowed. */
int stream_new(int fd, const char *name, Report *report, OutputStream **ret, Error *error);

/* Writes an output's file from its start. The file is borrowed. */
int stream_new_for_file(const IoFile *file, Report *report, OutputStream **ret, Error *error);

OutputStream *stream_free(OutputStream *stream);
DEFINE_CLEANUP(OutputStream *, stream_free);

/* These return once all is written. Nothing is buffered, so pass large pieces. */
int stream_write(OutputStream *stream, const void *bytes, size_t size, Error *error);

/* The vector may have any length, and is used up. */
int stream_write_vector(OutputStream *stream, struct iovec *vector, size_t n_vector, Error *error);
