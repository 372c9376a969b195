/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Turns a job's options for the source and the tree into a source. */

#include "job/run.h"
#include "source/source.h"

/* The source of a pack: a directory or a tar, as the request's descriptor says. `tree` is new. A directory
 * has been scanned, edited and finished when this returns; a tar, when source_next() returns 0. */
int job_source_open(const JobRun *run,
                    const Output *output,
                    const CodecSettings *codec,
                    Tree *tree,
                    Source **ret,
                    Error *error);

/* For repack: a source with the job's settings and no input. Add layers to it and edit the tree; then
 * source_finish() applies the tree options and finishes the tree. `output` may be NULL. */
int job_source_new(const JobRun *run,
                   const Output *output,
                   const CodecSettings *codec,
                   Tree *tree,
                   Source **ret,
                   Error *error);
