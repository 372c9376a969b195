/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "access.h"
#include "protocol/protocol.h"

#define POLKIT_ACTION "io.sqfsd1.run-job"
#define POLKIT_ALLOW_INTERACTION 1U
#define POLKIT_TIMEOUT_USEC (290 * USEC_PER_SEC)

/* A call that waits for polkit keeps its descriptors open, and any user can make such calls. */
#define QUERIES_MAX 128
#define QUERIES_PER_USER_MAX 64

typedef struct PolkitQuery {
        Manager *manager;
        sd_bus_message *call;
        uint32_t uid;
        AuthorizedHandler handler;
        sd_bus_slot *slot;
} PolkitQuery;

const char *access_sender(sd_bus_message *call) {
        return sd_bus_message_get_sender(call) ?: "";
}

int access_caller(const Manager *manager, sd_bus_message *call, uint32_t *ret_uid) {
        _cleanup_(sd_bus_creds_unrefp) sd_bus_creds *credentials = NULL;

        if (manager->scope == SCOPE_PRIVATE) {
                *ret_uid = geteuid();
                return 0;
        }

        int r = sd_bus_query_sender_creds(call, SD_BUS_CREDS_EUID, &credentials);
        return r < 0 ? r : sd_bus_creds_get_euid(credentials, ret_uid);
}

bool access_is_client(const Job *job, sd_bus_message *call) {
        return job->client && strcmp(job->client, access_sender(call)) == 0;
}

static bool is_privileged(uint32_t uid) {
        return uid == 0 || uid == geteuid();
}

bool access_may_see(const Job *job, uint32_t uid) {
        return uid == job->status.uid || is_privileged(uid);
}

static void query_free(PolkitQuery *query) {
        Manager *manager = query->manager;

        for (size_t i = 0; i < manager->queries.n; i++)
                if (manager->queries.items[i] == query)
                        manager->queries.items[i] = manager->queries.items[--manager->queries.n];

        sd_bus_slot_unref(query->slot);
        closer_hold_message(manager->closer, query->call, false);
        sd_bus_message_unref(query->call);
        free(query);
        manager_changed(manager);
}
DEFINE_CLEANUP(PolkitQuery *, query_free);

static int refuse(sd_bus_error *error, const char *name, const char *reason) {
        return sd_bus_error_setf(
                error, name,
                "not allowed to run jobs in this daemon: %s; use your own, with --user or --private",
                reason);
}

static int read_verdict(sd_bus_message *reply, sd_bus_error *error) {
        int authorized = 0, challenge = 0;

        if (sd_bus_message_is_method_error(reply, NULL) ||
            sd_bus_message_enter_container(reply, 'r', "bba{ss}") <= 0 ||
            sd_bus_message_read(reply, "bb", &authorized, &challenge) <= 0)
                return refuse(error, SD_BUS_ERROR_ACCESS_DENIED, "polkit gave no answer");
        if (authorized)
                return 0;
        if (challenge)
                return refuse(error, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED,
                              "polkit wants an administrator's password");
        return refuse(error, SD_BUS_ERROR_ACCESS_DENIED, "polkit refused");
}

static int on_verdict(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *unused) {
        _cleanup_bus_error_ sd_bus_error error = SD_BUS_ERROR_NULL;
        _cleanup_(query_freep) PolkitQuery *query = userdata;

        int r = read_verdict(reply, &error);
        if (r >= 0)
                r = sd_bus_message_rewind(query->call, true);
        if (r >= 0)
                r = query->handler(query->manager, query->call, query->uid, &error);
        if (r < 0)
                (void) sd_bus_reply_method_errno(query->call, r, &error);
        return 1;
}

/* The subject is the caller's bus name: unlike a process id, it is never used again. */
static int ask_polkit(PolkitQuery *query) {
        _cleanup_message_ sd_bus_message *question = NULL;
        sd_bus *bus = query->manager->bus;
        bool interactive = sd_bus_message_get_allow_interactive_authorization(query->call) > 0;

        int r = sd_bus_message_new_method_call(bus, &question, "org.freedesktop.PolicyKit1",
                                               "/org/freedesktop/PolicyKit1/Authority",
                                               "org.freedesktop.PolicyKit1.Authority", "CheckAuthorization");
        if (r >= 0)
                r = sd_bus_message_append(question, "(sa{sv})sa{ss}us", "system-bus-name", 1, "name", "s",
                                          access_sender(query->call), POLKIT_ACTION, 1, "method",
                                          sd_bus_message_get_member(query->call),
                                          interactive ? POLKIT_ALLOW_INTERACTION : 0, "");
        return r < 0 ? r
                     : sd_bus_call_async(bus, &query->slot, question, on_verdict, query,
                                         POLKIT_TIMEOUT_USEC);
}

static bool has_room_for_query(const Manager *manager, uint32_t uid) {
        size_t n = 0;

        for (size_t i = 0; i < manager->queries.n; i++)
                n += manager->queries.items[i]->uid == uid;
        return n < QUERIES_PER_USER_MAX && manager->queries.n < QUERIES_MAX;
}

int access_authorize(Manager *manager,
                     sd_bus_message *call,
                     AuthorizedHandler handler,
                     sd_bus_error *error) {
        uint32_t uid;

        int r = access_caller(manager, call, &uid);
        if (r < 0)
                return r;
        if (is_privileged(uid))
                return handler(manager, call, uid, error);
        if (manager->scope != SCOPE_SYSTEM)
                return refuse(error, SD_BUS_ERROR_ACCESS_DENIED, "it is another user's");
        if (!has_room_for_query(manager, uid))
                return sd_bus_error_set(error, BUS_ERROR_LIMIT_EXCEEDED,
                                        "too many calls are waiting for polkit");

        _cleanup_(query_freep) PolkitQuery *query = malloc(sizeof(*query));
        if (!query)
                return -ENOMEM;
        *query = (PolkitQuery){
                .manager = manager, .call = sd_bus_message_ref(call), .uid = uid, .handler = handler
        };

        r = ask_polkit(query);
        if (r >= 0)
                r = array_append(&manager->queries, query);
        if (r < 0)
                return r;

        closer_hold_message(manager->closer, call, true);
        TAKE_PTR(query);
        return 1;
}

void access_forget_client(Manager *manager, const char *name) {
        for (size_t i = manager->queries.n; i-- > 0;)
                if (strcmp(access_sender(manager->queries.items[i]->call), name) == 0)
                        query_free(manager->queries.items[i]);
}

void access_done(Manager *manager) {
        for (size_t i = manager->queries.n; i-- > 0;)
                query_free(manager->queries.items[i]);
        array_done(&manager->queries);
}
