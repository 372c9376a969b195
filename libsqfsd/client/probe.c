/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A bus may refuse to pass a descriptor, as SELinux makes the system bus do with directories. It then sends
 * no error, but drops the message and the sender's connection. A client that loses its connection after
 * submitting cannot tell whether the job arrived, so trying another daemon might run the job twice.
 *
 * So the job's descriptors are first sent with a Ping, which does nothing. Only if that is lost does a
 * private daemon take the job. A connection that is lost later is an error. */

#include "client/internal.h"

static int build_probe(sqfsd_client *client, const sqfsd_request *request, sd_bus_message **call) {
        const int *fd;

        int r = client_new_call(client, NULL, BUS_MANAGER_PATH, "org.freedesktop.DBus.Peer", "Ping", call);
        if (r >= 0)
                r = sd_bus_message_append(*call, "h", request->input_fd);
        if (r >= 0 && request->output.fd >= 0)
                r = sd_bus_message_append(*call, "h", request->output.fd);
        for (size_t i = 0; r >= 0 && (fd = options_descriptor(&request->options, i)); i++)
                r = sd_bus_message_append(*call, "h", *fd);
        return r;
}

/* Fails with -ECONNRESET if the bus hung up because of the descriptors. */
static int send_probe(sqfsd_client *client, const sqfsd_request *request, Error *error) {
        _cleanup_message_ sd_bus_message *call = NULL;
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        const char *name;
        int r;

        /* A bus that does not even let us in has another fault, which the submission will report. */
        while ((r = sd_bus_get_unique_name(client->bus, &name)) == -EINTR)
                ;
        if (r < 0 || sd_bus_is_open(client->bus) <= 0)
                return 0;

        r = build_probe(client, request, &call);
        if (r < 0)
                return error_protocol(error, r);

        /* Any answer will do, even a refusal. Without one, the submission would wait in vain again. */
        r = client_call(client, call, SUBMIT_TIMEOUT_USEC, NULL, &cause);
        if (r == -ECONNRESET || r == -EOWNERDEAD || r == -EHOSTUNREACH || r == -ETIMEDOUT)
                return error_move(error, &cause);
        return 0;
}

/* Losing a connection cancels the jobs that were submitted on it, so one that has any is not put at risk. */
static int probe(sqfsd_client *client, const sqfsd_request *request, Error *error) {
        _cleanup_(sqfsd_client_freep) sqfsd_client *spare = NULL;

        if (!client->has_jobs)
                return send_probe(client, request, error);
        return sqfsd_client_new(client->daemon, &spare, NULL) < 0 ? 0 : send_probe(spare, request, error);
}

int client_fall_back_if_dropped(sqfsd_client *client, const sqfsd_request *request, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        const char *bus = client_daemon_name(client);

        if (client->daemon == SQFSD_DAEMON_PRIVATE || client->fallback)
                return 0;

        int r = probe(client, request, &cause);
        bool may_fall_back = client->automatic && !request->options.detach;

        /* If it is the daemon that may not receive them, it is the one to lose its connection. */
        if (may_fall_back && (r == -ECONNRESET || r == -EOWNERDEAD))
                return client_new_for_request(SQFSD_DAEMON_PRIVATE, request, &client->fallback, error);
        if (r != -ECONNRESET)
                return error_move(error, &cause);

        return error_set(
                error, r,
                "the %s bus hangs up when it is sent the job's descriptors, as it does where SELinux forbids it "
                "to pass a directory; no job was started. Use --private%s, or change the policy",
                bus, request->options.detach ? " without --no-wait" : "");
}
