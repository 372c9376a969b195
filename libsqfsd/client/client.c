/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls to the daemon, and what their failures mean. */

#include <string.h>
#include <sys/wait.h>

#include "client/internal.h"
#include "protocol/properties.h"

#define ACTIVATION_POLL_USEC (250 * USEC_PER_MSEC)

int client_new_call(sqfsd_client *client,
                    const char *destination,
                    const char *path,
                    const char *interface,
                    const char *method,
                    sd_bus_message **ret) {
        if (!destination && client->daemon != SQFSD_DAEMON_PRIVATE)
                destination = BUS_NAME;
        return sd_bus_message_new_method_call(client->bus, ret, destination, path, interface, method);
}

static int private_daemon_lost(sqfsd_client *client, Error *error) {
        private_daemon_stop(client);

        int status = client->wait_status;
        if (WIFSIGNALED(status))
                return error_set(error, -EOWNERDEAD, "the daemon died: sqfsd was killed by signal %d (%s)",
                                 WTERMSIG(status), sigdescr_np(WTERMSIG(status)) ?: "unknown");
        return error_set(error, -EOWNERDEAD, "the daemon died: sqfsd exited with status %d",
                         WEXITSTATUS(status));
}

/* A call to the well-known name makes the bus start the daemon if there is none. */
static bool is_for_any_daemon(sd_bus_message *call) {
        return strcmp(sd_bus_message_get_destination(call) ?: "", BUS_NAME) == 0;
}

/* Hangs up, or the bus would still deliver the call if the daemon came up after all. */
static int unit_failed(sqfsd_client *client, Error *error) {
        sd_bus_close(client->bus);
        return error_set(error, -EHOSTUNREACH,
                         UNIT_NAME " has failed to start; see systemctl%s status sqfsd",
                         client->daemon == SQFSD_DAEMON_USER ? " --user" : "");
}

static int
explain(sqfsd_client *client, sd_bus_message *call, int code, const sd_bus_error *cause, Error *error) {
        const char *bus = client_daemon_name(client);
        bool hung_up = sd_bus_is_open(client->bus) <= 0;
        bool absent =
                sd_bus_error_has_names(cause, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER);

        if (hung_up && client->daemon == SQFSD_DAEMON_PRIVATE)
                return private_daemon_lost(client, error);
        if (hung_up)
                return error_set(error, -ECONNRESET, "the %s bus closed the connection", bus);
        if (absent && is_for_any_daemon(call))
                return error_set(error, -EHOSTDOWN, "sqfsd is neither running nor installed on the %s bus",
                                 bus);
        if (sd_bus_error_has_name(cause, "org.freedesktop.systemd1.UnitMasked"))
                return error_set(error, -EHOSTDOWN, UNIT_NAME " is masked");
        if (code == -EHOSTUNREACH)
                return unit_failed(client, error);
        if (code == -ETIMEDOUT)
                return error_set(error, code, "sqfsd does not answer on the %s bus", bus);
        if (absent || sd_bus_error_has_name(cause, SD_BUS_ERROR_NO_REPLY))
                return error_set(error, -EOWNERDEAD, "the daemon died: sqfsd left the %s bus", bus);
        if (sd_bus_error_has_name(cause, SD_BUS_ERROR_UNKNOWN_OBJECT))
                return error_set(error, -ESRCH, "the %s daemon no longer knows the job", bus);
        if (!cause->message)
                return error_protocol(error, code);
        return error_set(error, bus_error_code(cause), "%s", cause->message);
}

static int on_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error) {
        *(sd_bus_message **) userdata = sd_bus_message_ref(reply);
        return 1;
}

/* Not sd_bus_call(): a signal handler would end that with the call's fate unknown, and it lets the signals
 * of jobs pile up. The reply may be an error. Fails with -EHOSTUNREACH if the daemon's unit has failed. */
static int exchange(sd_bus *bus, sd_bus_message *call, uint64_t timeout_usec, sd_bus_message **reply) {
        _cleanup_(sd_bus_slot_unrefp) sd_bus_slot *slot = NULL;
        uint64_t start = now_usec(), next_poll = is_for_any_daemon(call) ? ACTIVATION_POLL_USEC : UINT64_MAX;
        int r;

        /* A call with descriptors first waits for the handshake, and is not sent if that is interrupted. */
        do
                r = sd_bus_call_async(bus, &slot, call, on_reply, reply, UINT64_MAX);
        while (r == -EINTR);

        while (!*reply && (r >= 0 || r == -EINTR)) {
                r = sd_bus_process(bus, NULL);
                if (r != 0)
                        continue;

                uint64_t waited = now_usec() - start, until = MIN(timeout_usec, next_poll);
                if (waited >= timeout_usec)
                        return -ETIMEDOUT;
                if (waited < until) {
                        r = sd_bus_wait(bus, until == UINT64_MAX ? until : until - waited);
                        continue;
                }

                Activation state = activation_state(bus);
                if (state == ACTIVATION_FAILED)
                        return -EHOSTUNREACH;
                next_poll =
                        state == ACTIVATION_DONE ? UINT64_MAX : now_usec() - start + ACTIVATION_POLL_USEC;
        }
        return *reply ? 0 : r;
}

int client_call(sqfsd_client *client,
                sd_bus_message *call,
                uint64_t timeout_usec,
                sd_bus_message **ret,
                Error *error) {
        _cleanup_message_ sd_bus_message *reply = NULL;

        /* A private daemon that does not answer was stopped together with its client, and will go on. */
        if (client->daemon == SQFSD_DAEMON_PRIVATE)
                timeout_usec = UINT64_MAX;
        else if (timeout_usec == 0)
                (void) sd_bus_get_method_call_timeout(client->bus, &timeout_usec);

        int r = exchange(client->bus, call, timeout_usec, &reply);
        if (r < 0)
                return explain(client, call, r, &SD_BUS_ERROR_NULL, error);
        if (sd_bus_message_is_method_error(reply, NULL))
                return explain(client, call, -EIO, sd_bus_message_get_error(reply), error);

        if (ret)
                *ret = TAKE_PTR(reply);
        return 0;
}

int client_get_status(sqfsd_client *client, DaemonStatus *ret, Error *error) {
        _cleanup_message_ sd_bus_message *call = NULL, *reply = NULL;

        int r = client_new_call(client, NULL, BUS_MANAGER_PATH, BUS_PROPERTIES_INTERFACE, "GetAll", &call);
        if (r >= 0)
                r = sd_bus_message_append(call, "s", BUS_MANAGER_INTERFACE);
        if (r < 0)
                return error_protocol(error, r);

        r = client_call(client, call, 0, &reply, error);
        if (r < 0)
                return r;

        r = daemon_status_read(reply, ret);
        return r <= 0 ? error_protocol(error, r) : 0;
}

static int read_jobs(sd_bus_message *reply, JobStatusList *list) {
        int r = sd_bus_message_enter_container(reply, 'a', "a{sv}");

        while (r > 0) {
                if (array_reserve(list, 1) < 0)
                        return -ENOMEM;
                r = job_status_read(reply, &list->items[list->n]);
                list->n += r > 0;
        }
        return r;
}

int client_list_jobs(sqfsd_client *client, JobStatusList *ret, Error *error) {
        _cleanup_message_ sd_bus_message *call = NULL, *reply = NULL;
        _cleanup_(job_status_list_done) JobStatusList list = {};

        int r = client_new_call(client, NULL, BUS_MANAGER_PATH, BUS_MANAGER_INTERFACE, "ListJobs", &call);
        if (r < 0)
                return error_protocol(error, r);

        r = client_call(client, call, 0, &reply, error);
        if (r < 0)
                return r;

        r = read_jobs(reply, &list);
        if (r < 0)
                return error_protocol(error, r);

        *ret = TAKE_VALUE(list, (JobStatusList){});
        return 0;
}

void job_status_list_done(JobStatusList *list) {
        for (size_t i = 0; i < list->n; i++)
                job_status_done(&list->items[i]);
        array_done(list);
}
