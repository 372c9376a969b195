/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What sqfsctl needs beyond the public header. A job verb goes:
 *
 *     request_new(kind, &options, &request), sqfsd_request_set_input(), sqfsd_request_set_output()
 *     client_new_for_request(), sqfsd_client_submit()
 *     client_job_follow(), client_job_status(), sqfsd_job_get_result()
 */

#include <signal.h>

#include "protocol/status.h"
#include "sqfsd-client.h"

DEFINE_CLEANUP(sqfsd_client *, sqfsd_client_free);
DEFINE_CLEANUP(sqfsd_request *, sqfsd_request_free);
DEFINE_CLEANUP(sqfsd_job *, sqfsd_job_free);

/* Takes the options over and leaves them empty. Applies options_inherit(). */
int request_new(JobKind kind, Options *options, sqfsd_request **ret, Error *error);

/* The main function of a private daemon that is linked into the program. It runs in a forked child. */
typedef int (*EmbeddedDaemon)(int64_t workers);

/* Has that serve as the request's private daemon, so that no program has to be found. */
void request_set_embedded_daemon(sqfsd_request *request, EmbeddedDaemon daemon);

/* Like sqfsd_client_new(), but with a look at the request: its -j sizes a private daemon's pool, and a
 * detached one fails, with the reason, where the choice would fall on a private daemon. */
int client_new_for_request(sqfsd_daemon daemon,
                           const sqfsd_request *request,
                           sqfsd_client **ret,
                           Error *error);

/* For status, jobs, wait and cancel: never a private daemon. Fails with -EHOSTDOWN if there is no other. */
int client_new_shared(sqfsd_daemon daemon, sqfsd_client **ret, Error *error);

/* If the daemon is private because the shared one is broken, what is wrong with that. Else NULL. */
const char *client_shared_fault(const sqfsd_client *client);

/* "system", "user" or "private". */
const char *client_daemon_name(const sqfsd_client *client);

/* Release the result with daemon_status_done(). */
int client_get_status(sqfsd_client *client, DaemonStatus *ret, Error *error);

/* The jobs that the caller may see, oldest first, those that ended lately included. */
typedef ARRAY(JobStatus) JobStatusList;
int client_list_jobs(sqfsd_client *client, JobStatusList *ret, Error *error);
void job_status_list_done(JobStatusList *list);

typedef struct FollowSettings {
        /* Called about ten times a second until the job ends; may be NULL. */
        void (*progress)(const JobStatus *status, void *userdata);
        void *userdata;

        /* Set by the caller's signal handler: the job is then canceled, and followed to its end. May be
         * NULL. */
        const volatile sig_atomic_t *cancel;
} FollowSettings;

/* Returns 0 once the job has ended, well or not. Fails only if the daemon is lost. */
int client_job_follow(sqfsd_job *job, const FollowSettings *settings, Error *error);

/* As client_daemon_name(), for the daemon that took the job. */
const char *client_job_daemon_name(const sqfsd_job *job);

/* As of the last wait. It belongs to the job. */
const JobStatus *client_job_status(const sqfsd_job *job);

/* Whether `image` is a symlink with a file of a seal beside it that its target does not share. The daemon
 * sees only the target, so it can neither renew that file nor warn of it. */
bool companion_is_beside_link(const char *image, char ret_by_link[PATH_MAX], char ret_by_target[PATH_MAX]);
