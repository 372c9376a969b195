/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Checks the seal of a job's input. No error names the input. */

#include "job/run.h"
#include "seal/find.h"
#include "verify/verify.h"
#include "wrapper/open.h"

typedef struct InputSeal {
        SealSearch search;
        Seal seal;
        DamageMap damage; /* counted from the start of the image's file */
} InputSeal;

InputSeal *input_seal_free(InputSeal *input);
DEFINE_CLEANUP(InputSeal *, input_seal_free);

/* Leaves alone those that the client has not passed. */
int input_seal_open_companions(const Options *options, FilePart ret[_COMPANION_MAX], Error *error);

/* Gives NULL if there is no hash tree. */
int input_seal_find(const JobRun *run, const LocatedImage *located, InputSeal **ret, Error *error);

/* For a further input, of which the job has only the file itself. */
int input_seal_find_within(
        const JobRun *run, const LocatedImage *located, const char *name, InputSeal **ret, Error *error);

void input_seal_note_unchecked(const JobRun *run, const char *reason);

bool input_seal_is_signed(const InputSeal *input);

/* Compares the root hash with all that states one, and checks the signature. `trusted` is what the user
 * asks for: a root hash, a certificate, both or neither. Returns whether anything stated the root hash. */
typedef struct SealTrust {
        const char *root_hash;
        bool by_certificate;
} SealTrust;

int input_seal_check_root(const JobRun *run, const InputSeal *input, SealTrust trust, Error *error);

/* Damage in the tree is an error. Damage in the data is left in `damage`. */
int input_seal_check_tree(const JobRun *run, InputSeal *input, Error *error);

/* Fails if there is any, without naming files. */
int input_seal_report_damage(const InputSeal *input, Error *error);
