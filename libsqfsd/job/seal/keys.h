/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "job/run.h"
#include "seal/signature.h"

/* With the job's certificate and key, as far as it has them. */
int job_load_signer(const JobRun *run, Signer **ret, Error *error);
