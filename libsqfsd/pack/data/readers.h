/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The reader threads. They take turns to plan which pieces make up the next batch, then read them side by
 * side and have a worker inspect them. */

#include "pack/data/pipeline.h"
#include "source/source.h"

typedef struct ReaderThreads ReaderThreads;

int readers_start(Pipeline *pipeline, Source *source, ReaderThreads **ret, Error *error);

/* Stops the pipeline, if need be, and waits for the threads. */
ReaderThreads *readers_free(ReaderThreads *readers);
DEFINE_CLEANUP(ReaderThreads *, readers_free);
