/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "pack/data/pipeline.h"

/* Gives a compressed batch's items their places at the end of the data area, and starts to write them. */
int commit_batch(Pipeline *pipeline, uint64_t number, Error *error);

/* After the last batch: gives each file the start of its run. */
void commit_locate_runs(Pipeline *pipeline);
