/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The commit step. A block's position depends on the compressed sizes of all blocks before it, so batches
 * are committed in order. Their writes then go to known offsets, and may complete in any order. */

#include "pack/data/pipeline.h"

/* Gives a compressed batch's items their places at the end of the data area, and starts to write them. */
int commit_batch(Pipeline *pipeline, uint64_t number, Error *error);

/* After the last batch: gives each file the start of its run. */
void commit_locate_runs(Pipeline *pipeline);
