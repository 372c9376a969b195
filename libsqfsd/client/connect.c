/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the daemon. */

#include <string.h>

#include "client/internal.h"

#define PROBE_TIMEOUT_USEC (10 * USEC_PER_SEC)

static sqfsd_daemon own_shared_daemon(void) {
        return geteuid() == 0 ? SQFSD_DAEMON_SYSTEM : SQFSD_DAEMON_USER;
}

static int open_bus(sqfsd_client *client, sqfsd_daemon daemon, Error *error) {
        client->daemon = daemon;

        int r = daemon == SQFSD_DAEMON_SYSTEM ? sd_bus_open_system(&client->bus)
                                              : sd_bus_open_user(&client->bus);
        if (r < 0)
                return error_set(error, -EHOSTDOWN, "cannot connect to the %s bus: %s",
                                 client_daemon_name(client),
                                 r == -ENOMEDIUM ? "this session has none" : strerrordesc_np(-r));

        (void) sd_bus_set_allow_interactive_authorization(client->bus, true);
        return 0;
}

/* Connects to the caller's shared daemon, and fails unless it would do just what a private one would. */
static int open_equivalent(sqfsd_client *client, Error *error) {
        _cleanup_(daemon_status_done) DaemonStatus status = {};
        _cleanup_(identity_done) Identity identity = {};
        int r;

        if (identity_is_faked())
                return error_set(error, -EXDEV, "a shared daemon cannot see what fakeroot or pseudo shows");

        r = open_bus(client, own_shared_daemon(), error);
        if (r < 0)
                return r;

        (void) sd_bus_set_method_call_timeout(client->bus, PROBE_TIMEOUT_USEC);
        r = client_get_status(client, &status, error);
        (void) sd_bus_set_method_call_timeout(client->bus, 0);
        if (r < 0)
                return r;

        r = identity_get(&identity);
        if (r < 0)
                return error_set_errno(error, r, "cannot tell this process's privileges");

        const char *difference = strcmp(status.version, SQFSD_VERSION) != 0
                                         ? "it is another version"
                                         : identity_difference(&identity, &status.identity);
        if (difference)
                return error_set(error, -EXDEV, "the %s daemon might give another result, as %s",
                                 client_daemon_name(client), difference);
        return 0;
}

static int open_automatic(sqfsd_client *client, const sqfsd_request *request, Error *error) {
        if (request && request_count_descriptors(request) > BUS_DESCRIPTORS_MAX)
                return error_set(error, -E2BIG, "a bus carries at most %d files a job", BUS_DESCRIPTORS_MAX);

        int r = open_equivalent(client, error);
        if (r < 0)
                client->bus = sd_bus_close_unref(client->bus);
        return r;
}

/* Whether the shared daemon is broken, which deserves a warning. One that is absent, out of reach or runs
 * with other privileges than ours is not. */
static bool is_fault(int code) {
        return code != -EHOSTDOWN && code != -ECONNRESET && code != -EACCES && code != -EXDEV &&
               code != -E2BIG;
}

static int
open_daemon(sqfsd_client *client, sqfsd_daemon daemon, const sqfsd_request *request, Error *error) {
        bool detach = request && request->options.detach;

        if (daemon == SQFSD_DAEMON_SYSTEM || daemon == SQFSD_DAEMON_USER)
                return open_bus(client, daemon, error);

        if (daemon == SQFSD_DAEMON_AUTO) {
                int r = open_automatic(client, request, detach ? error : &client->fault);
                if (r >= 0)
                        return 0;
                if (detach)
                        return error_prefix(error, r, "--no-wait needs a shared daemon");
                if (!is_fault(r))
                        sqfsd_error_done(&client->fault);
        } else if (detach)
                return error_set(error, -EINVAL,
                                 "--no-wait needs a shared daemon: a private one ends with its client");

        return private_daemon_start(client, request, error);
}

int client_new_for_request(sqfsd_daemon daemon,
                           const sqfsd_request *request,
                           sqfsd_client **ret,
                           Error *error) {
        _cleanup_(sqfsd_client_freep) sqfsd_client *client = calloc(1, sizeof(*client));
        if (!client)
                return error_oom(error);

        client->automatic = daemon == SQFSD_DAEMON_AUTO;

        int r = open_daemon(client, daemon, request, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(client);
        return 0;
}

int client_new_shared(sqfsd_daemon daemon, sqfsd_client **ret, Error *error) {
        if (daemon == SQFSD_DAEMON_PRIVATE)
                return error_set(error, -EHOSTDOWN,
                                 "a private daemon serves only the command that started it");

        return client_new_for_request(daemon == SQFSD_DAEMON_AUTO ? own_shared_daemon() : daemon, NULL, ret,
                                      error);
}

_public_ int sqfsd_client_new(sqfsd_daemon daemon, sqfsd_client **ret, sqfsd_error *error) {
        if ((unsigned) daemon > SQFSD_DAEMON_PRIVATE || !ret)
                return error_misuse(error);

        return client_new_for_request(daemon, NULL, ret, error);
}

_public_ sqfsd_client *sqfsd_client_free(sqfsd_client *client) {
        if (!client)
                return NULL;

        sqfsd_client_free(client->fallback);
        private_daemon_stop(client);
        sd_bus_close_unref(client->bus);
        sqfsd_error_done(&client->fault);
        free(client);
        return NULL;
}

_public_ sqfsd_daemon sqfsd_client_get_daemon(const sqfsd_client *client) {
        return (client->fallback ?: client)->daemon;
}

const char *client_shared_fault(const sqfsd_client *client) {
        return client->fault.code < 0 ? sqfsd_error_message(&client->fault) : NULL;
}

const char *client_daemon_name(const sqfsd_client *client) {
        static const char *const names[] = {
                [SQFSD_DAEMON_SYSTEM] = "system",
                [SQFSD_DAEMON_USER] = "user",
                [SQFSD_DAEMON_PRIVATE] = "private",
        };

        return names[client->daemon];
}
