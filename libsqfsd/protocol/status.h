/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a daemon tells about a job and about itself: the properties of io.sqfsd1(5). */

#include "base/arena.h"
#include "base/report.h"
#include "options/options.h"
#include "sqfsd-client.h"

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

        Arena strings; /* holds all of the above */
} JobStatus;

void job_status_done(JobStatus *status);

/* Both copy the strings, and return 0 or -ENOMEM. */
int job_status_add_warning(JobStatus *status, const Warning *warning);
int job_status_add_figure(JobStatus *status, const Figure *figure);

/* "queued", "running", "done", "failed" or "canceled". */
const char *job_state_name(sqfsd_job_state state);
int job_state_from_name(const char *name);

static inline bool job_state_has_ended(sqfsd_job_state state) {
        return state != SQFSD_JOB_QUEUED && state != SQFSD_JOB_RUNNING;
}

/* What decides which files a process can read and which owners, devices and xattrs it can restore. */
typedef struct Identity {
        uint32_t uid, gid;
        ARRAY(uint32_t) groups;
        uint64_t capabilities;   /* the effective ones that bear on files */
        uint64_t user_namespace; /* its inode number; 0 if unknown */
        uint64_t root_device, root_inode;
} Identity;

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

        Arena strings;
} DaemonStatus;

void daemon_status_done(DaemonStatus *status);
