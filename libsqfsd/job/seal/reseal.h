/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a repack does about seals. */

#include "job/seal/check.h"
#include "job/seal/sealer.h"

/* As input_seal_find(), with an error that names the input and the way round it. */
int reseal_find(const JobRun *run, const LocatedImage *located, InputSeal **ret, Error *error);

/* Plans the output's seal from the options and the input's seal, which may be NULL. Refuses an input whose
 * seal cannot be renewed, or that does not match it. */
int reseal_plan(const JobRun *run, InputSeal *input, SealPlan *ret, Error *error);

/* Refuses a replacement image that does not match the seal in its own file. */
int reseal_check_replacement(const JobRun *run, const LocatedImage *located, const char *name, Error *error);

/* For an output that is an exact copy of the input. */
int reseal_copy_companions(const JobRun *run, Output *output, Error *error);

/* Appending keeps nothing that follows the image. */
int reseal_check_append(const JobRun *run, Image *image, const char *name, Error *error);
