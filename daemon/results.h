/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Keeps the last job id and the results of detached jobs in the runtime directory, so that they outlive the
 * process. No failure here fails a job. */

#include "manager.h"

/* Finds the directory, and adds what an earlier daemon left there to the ended jobs. */
void results_open(Manager *manager);

/* Records a new job as failed because the daemon died. results_save() overwrites that when the job ends, so
 * it is only ever read after a crash. */
void results_begin(const Manager *manager, const JobStatus *status);
void results_save(const Manager *manager, const JobStatus *status);
void results_remove(const Manager *manager, const JobStatus *status);
