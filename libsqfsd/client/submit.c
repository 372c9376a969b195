/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hands a request to the daemon. */

#include <string.h>

#include "client/internal.h"
#include "options/options-bus.h"

/* Together 25 seconds, and a daemon takes at most 20 to stop. */
#define SUBMIT_PAUSE_USEC (100 * USEC_PER_MSEC)
#define SUBMIT_ATTEMPTS 250

static int build_submission(sqfsd_client *client, const sqfsd_request *request, sd_bus_message **ret) {
        _cleanup_message_ sd_bus_message *call = NULL;
        const char *entry = request->output.entry ?: "";

        int r = client_new_call(client, NULL, BUS_MANAGER_PATH, BUS_MANAGER_INTERFACE,
                                job_method_name(request->kind), &call);
        if (r >= 0)
                r = sd_bus_message_append(call, "h", request->input_fd);
        if (r >= 0 && request->kind != JOB_VERIFY) {
                r = sd_bus_message_append(call, "h", request->output.fd);
                if (r >= 0)
                        r = bus_append_name(call, entry);
        }
        if (r >= 0)
                r = options_to_message(&request->options, call, NULL);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(call);
        return 0;
}

static int
send_submission(sqfsd_client *client, const sqfsd_request *request, sd_bus_message **ret, Error *error) {
        for (unsigned attempt = 1;; attempt++) {
                _cleanup_message_ sd_bus_message *call = NULL;
                _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

                int r = build_submission(client, request, &call);
                if (r < 0)
                        return error_protocol(error, r);

                r = client_call(client, call, SUBMIT_TIMEOUT_USEC, ret, &cause);
                if (r != -ESHUTDOWN || attempt == SUBMIT_ATTEMPTS)
                        return error_move(error, &cause);

                /* The daemon has refused the job because it is stopping. Once it has left, the call starts
                 * another. */
                (void) usleep(SUBMIT_PAUSE_USEC);
        }
}

/* A shared daemon that is older than the client may refuse an option or a value. No job has started then,
 * so a client with a daemon of its own, which knows them all, turns to that. */
static int
send_or_fall_back(sqfsd_client *client, const sqfsd_request *request, sd_bus_message **ret, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        sqfsd_client *first = client->fallback ?: client;
        bool may_fall_back = request->embedded_daemon && client->automatic && !request->options.detach &&
                             first->daemon != SQFSD_DAEMON_PRIVATE;

        if (send_submission(first, request, ret, &cause) != -EINVAL || !may_fall_back)
                return error_move(error, &cause);

        int r = client_new_for_request(SQFSD_DAEMON_PRIVATE, request, &client->fallback, error);
        return r < 0 ? r : send_submission(client->fallback, request, ret, error);
}

static int check_request(const sqfsd_client *client, const sqfsd_request *request, Error *error) {
        size_t most = client->daemon == SQFSD_DAEMON_PRIVATE ? SOCKET_DESCRIPTORS_MAX : BUS_DESCRIPTORS_MAX;
        size_t n = request_count_descriptors(request);

        if (request->input_fd < 0)
                return error_set(error, -EINVAL, "the request has no input");
        if (request->output.fd < 0 && request->kind != JOB_VERIFY)
                return error_set(error, -EINVAL, "the request has no output");
        if (n > most)
                return error_set(error, -E2BIG,
                                 "the job names %zu files, and the %s daemon takes at most %zu; "
                                 "gather them in a directory for --overlay, or use --private",
                                 n, client_daemon_name(client), most);
        return options_check(&request->options, request->kind, error);
}

_public_ int
sqfsd_client_submit(sqfsd_client *client, sqfsd_request *request, sqfsd_job **ret, sqfsd_error *error) {
        _cleanup_message_ sd_bus_message *reply = NULL;
        _cleanup_(sqfsd_job_freep) sqfsd_job *job = NULL;
        int r;

        if (!client || !request || !ret)
                return error_misuse(error);

        r = check_request(client->fallback ?: client, request, error);
        if (r >= 0)
                r = client_fall_back_if_dropped(client, request, error);
        if (r < 0)
                return r;

        if (client_job_new(client, 0, &job) < 0)
                return error_oom(error);

        r = send_or_fall_back(client, request, &reply, error);
        if (r < 0)
                return r;
        job->client = client->fallback ?: client;
        job->client->has_jobs = true;

        r = sd_bus_message_read(reply, "t", &job->status.id);
        if (r < 0)
                return error_protocol(error, r);

        const char *sender = sd_bus_message_get_sender(reply);
        if (sender && !request->options.detach && !(job->daemon = strdup(sender)))
                return error_oom(error);

        /* The request lets go of its ends of any pipe, so that they close when the job ends. */
        request->input_fd = safe_close(request->input_fd);
        job->output = TAKE_VALUE(request->output, REQUEST_OUTPUT_NONE);
        if (!job->output.entry)
                job->output.fd = safe_close(job->output.fd);

        job->status.kind = request->kind;
        job->status.detached = request->options.detach;
        *ret = TAKE_PTR(job);
        return 0;
}
