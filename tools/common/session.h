/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Submits a command's job to a daemon, follows it and reports its result. */

#include "client/client.h"
#include "common/command.h"

typedef struct Session {
        sqfsd_daemon daemon; /* as asked for */
        sqfsd_request *request;
        sqfsd_client *client;
        sqfsd_job *job;

        /* For a front end that prints what its original does. */
        bool no_summary;
        bool percentage; /* see progress_print_percentage(); even with `quiet` */

        /* Called once the job is submitted. No thread may start before that: an embedded daemon is forked,
         * and would wait for ever for a lock that the thread held. */
        int (*on_submit)(void *userdata, Error *error);
        void *userdata;
} Session;

/* Each program defines this; as NULL, if it starts the sqfsd program for a private daemon. A program that
 * runs no job never reads it, and so the linker leaves the engine out. */
extern const EmbeddedDaemon session_embedded_daemon;

void session_done(Session *session);

/* What --system, --user and --private ask for. */
int command_daemon(Command *command, sqfsd_daemon *ret, Error *error);

/* Connects to the daemon that the session's request, or any job, goes to. */
int session_choose_daemon(Session *session, Command *command, Error *error);

/* Connects to a shared daemon, as only that can know of other commands' jobs. */
int session_connect(Session *session, Command *command, Error *error);

/* The same, and finds the job whose id is the first operand. */
int session_find_job(Session *session, Command *command, Error *error);

/* If a job's output is standard output, refuses a terminal and sends results to standard error. Running the
 * job does so too; this is for a caller that prints before. */
int command_claim_output(Command *command, const char *output, Error *error);

/* Submits a job with the command's options, follows it and reports it. `output` may be NULL. */
int session_run_job(Session *session,
                    Command *command,
                    JobKind kind,
                    const char *input,
                    const char *output,
                    Error *error);

/* The same in two steps, for a caller that sets the request's output in between. */
int session_begin_request(Session *session, Command *command, JobKind kind, const char *input, Error *error);
int session_run_request(Session *session, Command *command, Error *error);

/* Follows the job to its end, reports it and returns its result. A signal leaves the job running. */
int session_wait(Session *session, Command *command, Error *error);

/* All of a verb whose operands are a job's input and output. */
int command_run_job(Command *command, JobKind kind, Error *error);
