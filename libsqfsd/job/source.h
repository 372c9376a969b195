/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Turns a job's options for the source and the tree into a source. */

#include "job/run.h"
#include "source/layers.h"

/* The source of a pack: a directory, a tar or a container image. `tree` is new. It has been read, edited and
 * finished when this returns or, for a tar without layers, when source_next() returns 0. */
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

/* Lays `n` tars over the tree, and then those of the option "layer". */
int job_apply_layers(
        const JobRun *run, Source *source, Tree *tree, const TarInput *lower, size_t n, Error *error);

bool job_sorts_by_similarity(const Options *options, const CodecSettings *codec);
