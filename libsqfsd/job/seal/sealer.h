/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Seals the image that a job writes: with a verity tree, perhaps a signature, and perhaps a partition table.
 */

#include "job/run.h"
#include "seal/find.h"

typedef struct SealPlan {
        SealForm form;
        VerityParameters parameters;
        bool companions[_COMPANION_MAX]; /* which to write, beyond what the form and a key call for */

        /* For SEAL_PARTITION: their types, names and attributes. */
        GptPartition partitions[_ROLE_MAX];
        uint32_t sector_size;
} SealPlan;

/* What the options ask for. They go before `old`, which is the input's seal or NULL. */
int seal_plan(const Options *options, const Seal *old, SealPlan *ret, Error *error);

typedef struct Sealer Sealer;

/* Reads the key and opens the companions, so that they fail before any work. For SEAL_NONE it does nothing.
 */
int sealer_new(const JobRun *run, const SealPlan *plan, Output *output, Sealer **ret, Error *error);
Sealer *sealer_free(Sealer *sealer);
DEFINE_CLEANUP(Sealer *, sealer_free);

/* Where the image is to be written. */
const IoFile *sealer_image(const Sealer *sealer);

/* For a PackContext. */
WriteObserver sealer_observer(Sealer *sealer);

/* Takes the size of the image, and gives that of the output. */
int sealer_finish(Sealer *sealer, uint64_t *size, Error *error);

/* Opens one of the output's companions. */
int output_add_seal_companion(Output *output, CompanionKind kind, const IoFile **ret, Error *error);

/* For an output that is new: warns of the companions beside it that were not written with it. */
void output_warn_of_stale_seal(const Output *output, Report *report);
