/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The reader threads, which fill the pipeline's batches. They take turns to plan which pieces make up the
 * next batch, which keeps the source's order. Then they read their pieces side by side, and have a worker
 * inspect them. Holes that the source knows of become pieces without being read. */

#include "pack/data/pipeline.h"
#include "source/source.h"

typedef struct ReaderThreads ReaderThreads;

int readers_start(Pipeline *pipeline, Source *source, ReaderThreads **ret, Error *error);

/* Stops the pipeline, if need be, and waits for the threads. */
ReaderThreads *readers_free(ReaderThreads *readers);
DEFINE_CLEANUP(ReaderThreads *, readers_free);
