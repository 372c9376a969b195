/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One job: its request, its thread, and what is known of it. While the job runs, `request` and `error` are
 * its thread's; all else belongs to the bus thread. */

#include <systemd/sd-bus.h>

#include "job/job.h"
#include "protocol/status.h"

typedef struct Manager Manager;

typedef struct Job {
        Manager *manager;
        JobStatus status;

        char *client;   /* the unique bus name that submitted it, while that is connected */
        bool collected; /* the client has seen the result */
        ARRAY(struct Waiter *) waiters;

        JobRequest request;
        uint64_t descriptors, least_memory, best_memory, memory;
        bool foreign; /* submitted by another user than the daemon's */

        Report *report;
        pthread_t thread;
        uint64_t started_usec;
        atomic_bool returned; /* the thread has nothing left to do */
        Error error;
} Job;

int job_new(Manager *manager, Job **ret);

/* Never while it runs. */
Job *job_free(Job *job);
DEFINE_CLEANUP(Job *, job_free);

/* The thread writes to the manager's `job_done_fd` when it is about to return. */
int job_start(Job *job, uint64_t memory, Error *error);

/* Brings the status up to date with a running job's progress. */
void job_refresh(Job *job);

/* Joins the thread, if there is one, and turns `error` and the report into the status. */
void job_finish(Job *job);
