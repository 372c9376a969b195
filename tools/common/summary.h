/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A job's result, for people and as JSON. */

#include "common/json.h"
#include "protocol/status.h"

/* 0 if the job has no such figure. */
uint64_t summary_figure(const JobStatus *status, const char *name);

/* A few lines about a job that is done, or a dry run that does not fit. Of others it says nothing. */
void summary_print(FILE *stream, const JobStatus *status);

/* Adds the job's members to the object that is open. */
void summary_write_json(Json *json, const JobStatus *status);
