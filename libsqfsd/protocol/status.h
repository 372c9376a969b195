/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a daemon tells about a job and about itself: the properties of io.sqfsd1(5). */

#include "base/report.h"
#include "options/options.h"
#include "protocol/identity.h"
#include "sqfsd-client.h"

/* The strings of one status. An arena's first chunk would be far too large for them. */
typedef ARRAY(char *) KeptStrings;

/* A copy of at most `size` bytes that lives as long as the list, or NULL. */
const char *strings_keep(KeptStrings *strings, const char *text, size_t size);

typedef struct JobStatus {
        uint64_t id;
        JobKind kind;
        sqfsd_job_state state;
        uint32_t uid; /* of the owner */
        bool detached;
        const char *input, *output; /* bytes, not escaped; empty if there is none */
        uint64_t bytes_done, bytes_total;
        uint64_t elapsed_usec; /* since it began to run */

        /* Once the job has ended. */
        int error_code;                         /* a negative errno value, or 0 */
        const char *error_name, *error_message; /* empty if it is done */
        ARRAY(Warning) warnings;
        ARRAY(Figure) figures;
        ARRAY(Detail) details;

        KeptStrings strings; /* holds all of the above */
} JobStatus;

#define JOB_STATUS_EMPTY ((JobStatus){ .input = "", .output = "", .error_name = "", .error_message = "" })

void job_status_done(JobStatus *status);

/* A copy that lives as long as the status, or NULL. */
const char *job_status_keep(JobStatus *status, const char *text);

/* Sets the state and the error from the result of a job. */
void job_status_end(JobStatus *status, int code, const char *message);

/* These copy the strings, and return 0 or -ENOMEM. */
int job_status_add_warning(JobStatus *status, const Warning *warning);
int job_status_add_figure(JobStatus *status, const Figure *figure);
int job_status_add_detail(JobStatus *status, const Detail *detail);

/* "queued", "running", "done", "failed" or "canceled". */
const char *job_state_name(sqfsd_job_state state);
int job_state_from_name(const char *name);

static inline bool job_state_has_ended(sqfsd_job_state state) {
        return state != SQFSD_JOB_QUEUED && state != SQFSD_JOB_RUNNING;
}

typedef struct DaemonStatus {
        const char *version;
        uint32_t pid;
        uint32_t workers;
        const char *io;       /* "uring" or "sync" */
        const char *io_error; /* why not "uring"; else empty */
        uint64_t memory_budget, memory_granted;
        uint32_t jobs_running, jobs_queued;
        uint64_t jobs_done, jobs_failed, jobs_canceled; /* since the daemon started */
        Identity identity;

        KeptStrings strings;
} DaemonStatus;

void daemon_status_done(DaemonStatus *status);
