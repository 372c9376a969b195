/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a repack does about seals. */

#include "job/seal/check.h"
#include "job/seal/sealer.h"

/* Plans the output's seal from the options and the input's seal, which may be NULL. Refuses an input whose
 * seal cannot be renewed, or that does not match it. */
int reseal_plan(const JobRun *run, InputSeal *input, SealPlan *ret, Error *error);

/* For an output that is an exact copy of the input. */
int reseal_copy_companions(const InputSeal *input, Output *output, Error *error);
