/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows a job that a daemon has, and gives its result. */

#include <string.h>

#include "base/temporary.h"
#include "client/internal.h"
#include "protocol/properties.h"

#define FOLLOW_INTERVAL_USEC (100 * USEC_PER_MSEC)

int client_job_new(sqfsd_client *client, uint64_t id, sqfsd_job **ret) {
        sqfsd_job *job = malloc(sizeof(*job));
        if (!job)
                return -ENOMEM;

        *job = (sqfsd_job){ .client = client, .status = JOB_STATUS_EMPTY, .output = REQUEST_OUTPUT_NONE };
        job->status.id = id;
        *ret = job;
        return 0;
}

_public_ sqfsd_job *sqfsd_job_free(sqfsd_job *job) {
        if (!job)
                return NULL;

        /* The job may go on, and need its directory. */
        free(TAKE_PTR(job->output.created));
        request_output_done(&job->output);
        job_status_done(&job->status);
        free(job->daemon);
        free(job);
        return NULL;
}

_public_ int sqfsd_client_find_job(sqfsd_client *client, uint64_t id, sqfsd_job **ret, sqfsd_error *error) {
        _cleanup_(sqfsd_job_freep) sqfsd_job *job = NULL;
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

        if (!client || !ret)
                return error_misuse(error);
        if (client_job_new(client->fallback ?: client, id, &job) < 0)
                return error_oom(error);

        int r = sqfsd_job_wait(job, 0, &cause);
        if (r == -ESRCH)
                return error_set(error, r, "the %s daemon has no job %" PRIu64 " of yours",
                                 client_daemon_name(job->client), id);
        if (r < 0)
                return error_move(error, &cause);

        job->client->has_jobs = true;
        *ret = TAKE_PTR(job);
        return 0;
}

static int new_job_call(sqfsd_job *job, const char *method, sd_bus_message **ret) {
        return client_new_call(job->client, job->daemon, job_path(job->status.id).text, BUS_JOB_INTERFACE,
                               method, ret);
}

/* Cleans up after a daemon that died. It tries for a second, as a shared one can be off the bus before the
 * kernel has dropped its locks. */
static void remove_stale_temporary(RequestOutput *output) {
        for (unsigned attempt = 0; output->entry && attempt < 100; attempt++) {
                if (temporary_remove_stale(output->fd, output->entry) != -EBUSY)
                        break;
                (void) usleep(10 * USEC_PER_MSEC);
        }
        request_output_done(output);
}

static int call_job(sqfsd_job *job, sd_bus_message *call, sd_bus_message **ret, Error *error) {
        /* The bus answers for a daemon that dies. A timeout would only strike a client that was suspended.
         */
        int r = client_call(job->client, call, UINT64_MAX, ret, error);
        if (r == -EOWNERDEAD)
                remove_stale_temporary(&job->output);
        return r;
}

_public_ int sqfsd_job_wait(sqfsd_job *job, uint64_t timeout_usec, sqfsd_error *error) {
        _cleanup_message_ sd_bus_message *call = NULL, *reply = NULL;
        JobStatus status;

        if (!job)
                return error_misuse(error);
        if (job_state_has_ended(job->status.state))
                return 1;

        int r = new_job_call(job, "Wait", &call);
        if (r >= 0)
                r = sd_bus_message_append(call, "t", timeout_usec);
        if (r < 0)
                return error_protocol(error, r);

        r = call_job(job, call, &reply, error);
        if (r < 0)
                return r;

        r = job_status_read(reply, &status);
        if (r <= 0)
                return error_protocol(error, r);
        job_status_done(&job->status);
        job->status = status;

        if (status.state == SQFSD_JOB_FAILED || status.state == SQFSD_JOB_CANCELED)
                request_output_done(&job->output);
        return job_state_has_ended(status.state);
}

_public_ int sqfsd_job_cancel(sqfsd_job *job, sqfsd_error *error) {
        _cleanup_message_ sd_bus_message *call = NULL;

        if (!job)
                return error_misuse(error);

        int r = new_job_call(job, "Cancel", &call);
        return r < 0 ? error_protocol(error, r) : call_job(job, call, NULL, error);
}

int client_job_follow(sqfsd_job *job, const FollowSettings *settings, Error *error) {
        bool canceled = false;
        int r;

        do {
                if (!canceled && settings->cancel && *settings->cancel) {
                        canceled = true;
                        r = sqfsd_job_cancel(job, error);
                        if (r < 0)
                                return r;
                }

                r = sqfsd_job_wait(job, FOLLOW_INTERVAL_USEC, error);
                if (r == 0 && settings->progress)
                        settings->progress(&job->status, settings->userdata);
        } while (r == 0);

        return MIN(r, 0);
}

const char *client_job_daemon_name(const sqfsd_job *job) {
        return client_daemon_name(job->client);
}

const JobStatus *client_job_status(const sqfsd_job *job) {
        return &job->status;
}

_public_ uint64_t sqfsd_job_get_id(const sqfsd_job *job) {
        return job->status.id;
}

_public_ sqfsd_job_state sqfsd_job_get_state(const sqfsd_job *job) {
        return job->status.state;
}

_public_ uint64_t sqfsd_job_get_bytes_done(const sqfsd_job *job) {
        return job->status.bytes_done;
}

_public_ uint64_t sqfsd_job_get_bytes_total(const sqfsd_job *job) {
        return job->status.bytes_total;
}

_public_ int sqfsd_job_get_result(const sqfsd_job *job, sqfsd_error *error) {
        if (!job)
                return error_misuse(error);
        if (!job_state_has_ended(job->status.state))
                return error_set(error, -EINPROGRESS, "job %" PRIu64 " has not ended", job->status.id);
        if (job->status.state != SQFSD_JOB_DONE)
                return error_set(error, job->status.error_code, "%s", job->status.error_message);
        return 0;
}

_public_ int sqfsd_job_get_warning(const sqfsd_job *job,
                                   size_t index,
                                   const char **ret_kind,
                                   const char **ret_summary,
                                   const char **ret_example,
                                   uint64_t *ret_count) {
        if (!job)
                return -EINVAL;
        if (index >= job->status.warnings.n)
                return -ENOENT;

        const Warning *warning = &job->status.warnings.items[index];
        if (ret_kind)
                *ret_kind = warning->kind;
        if (ret_summary)
                *ret_summary = warning->summary;
        if (ret_example)
                *ret_example = warning->example;
        if (ret_count)
                *ret_count = warning->count;
        return 0;
}

_public_ int sqfsd_job_get_figure(const sqfsd_job *job, const char *name, uint64_t *ret) {
        if (!job || !name || !ret)
                return -EINVAL;

        for (size_t i = 0; i < job->status.figures.n; i++)
                if (strcmp(job->status.figures.items[i].name, name) == 0) {
                        *ret = job->status.figures.items[i].value;
                        return 0;
                }
        return -ENOENT;
}
