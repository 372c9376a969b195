/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "access.h"
#include "bus.h"
#include "manager.h"
#include "protocol/protocol.h"
#include "queue.h"
#include "results.h"

#define STOP_COLLECT_USEC (5 * USEC_PER_SEC)  /* for clients to fetch their results */
#define STOP_GIVE_UP_USEC (20 * USEC_PER_SEC) /* for jobs that hang in a file system */
#define TIMER_ACCURACY_USEC (10 * USEC_PER_MSEC)

static bool has_uncollected_results(const Manager *manager) {
        for (size_t i = 0; i < manager->ended.n; i++)
                if (manager->ended.items[i]->client && !manager->ended.items[i]->collected)
                        return sd_bus_is_open(manager->bus) > 0;
        return false;
}

static bool is_idle(const Manager *manager) {
        return manager->active.n == 0 && manager->queries.n == 0 && !has_uncollected_results(manager);
}

static void arm(sd_event_source *timer, uint64_t usec) {
        (void) sd_event_source_set_time_relative(timer, usec);
        (void) sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void restart_idle_timer(Manager *manager) {
        if (manager->started_by_bus && manager->settings.idle_exit_sec > 0)
                arm(manager->idle_timer, manager->settings.idle_exit_sec * USEC_PER_SEC);
}

void manager_changed(Manager *manager) {
        (void) sd_event_source_set_enabled(manager->state_changed, SD_EVENT_ONESHOT);
        restart_idle_timer(manager);
}

static void notify_status(const Manager *manager) {
        Usage usage = queue_usage(manager);

        (void) sd_notifyf(false,
                          "STATUS=%" PRIu64 " running, %" PRIu64 " queued, %" PRIu64 " done, %" PRIu64
                          " failed",
                          usage.running, usage.jobs - usage.running, manager->status.jobs_done,
                          manager->status.jobs_failed);
}

/* The bus name is released only now, because the system bus's policy lets no call through to a process
 * without it, and clients had results to fetch. A later call starts another daemon. Earlier ones are in our
 * queue, and are answered before on_state_changed() calls this again to end the loop. */
static int leave(Manager *manager) {
        if (!manager->has_name)
                return sd_event_exit(manager->event, 0);

        manager->has_name = false;
        (void) sd_bus_release_name(manager->bus, BUS_NAME);
        manager_changed(manager);
        return 0;
}

/* Runs when the loop has nothing else to do, so once for a burst of changes. */
static int on_state_changed(_unused_ sd_event_source *source, void *userdata) {
        Manager *manager = userdata;

        if (manager->stopping && manager->active.n == 0 && (manager->stop_overdue || is_idle(manager)))
                return leave(manager);
        if (manager->scope == SCOPE_PRIVATE)
                return 0;

        notify_status(manager);
        if (manager->active.n == 0)
                (void) malloc_trim(0);
        return 0;
}

static int on_stop_timer(sd_event_source *source, _unused_ uint64_t usec, void *userdata) {
        Manager *manager = userdata;

        if (manager->stop_overdue)
                return sd_event_exit(manager->event, 0);

        manager->stop_overdue = true;
        arm(source, STOP_GIVE_UP_USEC - STOP_COLLECT_USEC);
        manager_changed(manager);
        return 0;
}

static void manager_stop(Manager *manager) {
        if (manager->stopping)
                return;
        manager->stopping = true;

        /* Otherwise systemd would see the unit as running, and start no new daemon for the next call. */
        if (manager->scope != SCOPE_PRIVATE)
                (void) sd_notify(false, "STOPPING=1");

        queue_cancel_all(manager);
        arm(manager->stop_timer, STOP_COLLECT_USEC);
        manager_changed(manager);
}

static bool unit_is_enabled(Manager *manager) {
        _cleanup_free_ char *state = NULL;

        return getenv("INVOCATION_ID") &&
               sd_bus_get_property_string(
                       manager->bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1/unit/self",
                       "org.freedesktop.systemd1.Unit", "UnitFileState", NULL, &state) >= 0 &&
               strncmp(state, "enabled", strlen("enabled")) == 0;
}

static int on_idle_timer(_unused_ sd_event_source *source, _unused_ uint64_t usec, void *userdata) {
        Manager *manager = userdata;

        if (is_idle(manager) && !unit_is_enabled(manager))
                manager_stop(manager);
        return 0;
}

static int
on_signal(_unused_ sd_event_source *source, _unused_ const struct signalfd_siginfo *info, void *userdata) {
        manager_stop(userdata);
        return 0;
}

static int on_job_done(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata) {
        (void) eventfd_read(fd, &(eventfd_t){ 0 });
        queue_reap(userdata);
        return 0;
}

static void on_name_lost(Manager *manager, sd_bus_message *message) {
        const char *name, *old_owner, *new_owner;

        if (sd_bus_message_read(message, "sss", &name, &old_owner, &new_owner) < 0 || *new_owner)
                return;
        access_forget_client(manager, name);
        queue_forget_client(manager, name);
}

/* Sees every message before the objects do. Any peer can send a signal, so the sender is checked. */
static int on_message(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error) {
        const char *sender = sd_bus_message_get_sender(message) ?: "";
        Manager *manager = userdata;
        bool is_call = sd_bus_message_is_method_call(message, NULL, NULL) > 0;

        closer_add_message(manager->closer, message);

        /* The bus holds back the call for which it starts a daemon, and hands it over together with the
         * name. So a call among the first messages shows that we were started on demand, and may leave when
         * idle. */
        if (manager->n_early_messages > 0) {
                manager->n_early_messages--;
                manager->started_by_bus |= is_call;
        }

        if (is_call)
                restart_idle_timer(manager);
        else if (strcmp(sender, "org.freedesktop.DBus") == 0 &&
                 sd_bus_message_is_signal(message, "org.freedesktop.DBus", "NameOwnerChanged"))
                on_name_lost(manager, message);
        else if (sd_bus_is_open(manager->bus) <= 0 &&
                 sd_bus_message_is_signal(message, NULL, "Disconnected"))
                manager_stop(manager);
        return 0;
}

static int add_timer(Manager *manager, sd_event_time_handler_t handler, sd_event_source **ret) {
        return sd_event_add_time(manager->event, ret, CLOCK_MONOTONIC, UINT64_MAX, TIMER_ACCURACY_USEC,
                                 handler, manager);
}

static bool is_ignored(int number) {
        struct sigaction action;

        return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* Blocks the signals too, and so must come before any thread is started. */
static int set_up_signals(Manager *manager) {
        static const int stop_signals[] = { SIGTERM, SIGHUP, SIGINT };
        int r = 0;

        /* A closed pipe or a file-size limit fails one job. */
        (void) signal(SIGPIPE, SIG_IGN);
        (void) signal(SIGXFSZ, SIG_IGN);

        /* Ctrl-C is the client's to act on. A signal that nohup(1) has had ignored stays so. */
        for (size_t i = 0; r >= 0 && i < ELEMENTSOF(stop_signals); i++) {
                int number = stop_signals[i];

                if ((number == SIGINT && manager->scope == SCOPE_PRIVATE) ||
                    (number == SIGHUP && is_ignored(number)))
                        (void) signal(number, SIG_IGN);
                else
                        r = sd_event_add_signal(manager->event, NULL, number | SD_EVENT_SIGNAL_PROCMASK,
                                                on_signal, manager);
        }
        return r;
}

static int set_up_loop(Manager *manager) {
        manager->job_done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (manager->job_done_fd < 0)
                return -errno;

        int r = sd_event_new(&manager->event);
        if (r >= 0)
                r = set_up_signals(manager);
        if (r >= 0)
                r = closer_new(manager->event, &manager->closer);
        if (r >= 0)
                r = sd_event_add_io(manager->event, &manager->job_done, manager->job_done_fd, EPOLLIN,
                                    on_job_done, manager);
        if (r >= 0)
                r = add_timer(manager, on_idle_timer, &manager->idle_timer);
        if (r >= 0)
                r = add_timer(manager, on_stop_timer, &manager->stop_timer);
        if (r >= 0)
                r = sd_event_add_defer(manager->event, &manager->state_changed, on_state_changed, manager);
        if (r >= 0)
                r = sd_event_source_set_priority(manager->state_changed, SD_EVENT_PRIORITY_IDLE);
        if (r >= 0 && manager->scope != SCOPE_PRIVATE)
                r = sd_event_set_watchdog(manager->event, true);
        return r;
}

static unsigned test_variable(const char *name, unsigned fallback, unsigned most) {
        const char *text = getenv(name);

        return text && *text ? MIN(strtoul(text, NULL, 10), most) : fallback;
}

static int set_up_engine(Manager *manager, Error *error) {
        Engine *engine = &manager->engine;

        int r = pool_new(manager->settings.workers, &engine->pool, error);
        if (r < 0)
                return r;

        engine->hash_bits = test_variable("SQFSD_TEST_HASH_BITS", 64, 64);
        if (ring_new(test_variable("SQFSD_TEST_IO_DELAY_USEC", 0, USEC_PER_SEC), &engine->ring,
                     &manager->ring_error) < 0)
                engine->ring_error = sqfsd_error_message(&manager->ring_error);

        manager->status = (DaemonStatus){
                .version = SQFSD_VERSION,
                .pid = getpid(),
                .workers = pool_size(engine->pool),
                .io = engine->ring ? "uring" : "sync",
                .io_error = engine->ring_error ?: "",
                .memory_budget = manager->settings.limit.memory,
        };

        /* An identity that is unknown matches no client's. */
        (void) identity_get(&manager->status.identity);
        return 0;
}

static int connect_private(Manager *manager, Error *error) {
        int fd = PRIVATE_SOCKET_FD;

        if (sd_is_socket(fd, AF_UNIX, SOCK_STREAM, 0) <= 0)
                return error_set(error, -ENOTSOCK, "--private needs a client's socket as descriptor %d", fd);

        int r = bus_open_socket(&fd, true, &manager->bus);
        return r < 0 ? error_set_errno(error, r, "cannot talk to the client") : 0;
}

static int connect_shared(Manager *manager, Error *error) {
        bool system = manager->scope == SCOPE_SYSTEM;

        /* One match tells of every client that leaves: the system bus allows fewer matches than we allow
         * jobs. */
        int r = system ? sd_bus_open_system(&manager->bus) : sd_bus_open_user(&manager->bus);
        if (r >= 0)
                r = sd_bus_call_method(
                        manager->bus, "org.freedesktop.DBus", "/org/freedesktop/DBus",
                        "org.freedesktop.DBus", "AddMatch", NULL, NULL, "s",
                        "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg2=''");
        if (r >= 0)
                r = sd_bus_request_name(manager->bus, BUS_NAME, 0);
        if (r == -EEXIST)
                return error_set(error, r, "another daemon already has the name " BUS_NAME);
        if (r < 0)
                return error_set_errno(error, r, "cannot take " BUS_NAME " on the %s bus",
                                       system ? "system" : "user");

        manager->has_name = true;
        (void) sd_bus_get_n_queued_read(manager->bus, &manager->n_early_messages);
        results_open(manager);
        return 0;
}

int manager_new(Scope scope, const Settings *settings, Manager **ret, Error *error) {
        _cleanup_(manager_freep) Manager *manager = malloc(sizeof(*manager));
        if (!manager)
                return error_oom(error);

        *manager = (Manager){
                .scope = scope,
                .settings = *settings,
                .job_done_fd = -EBADF,
                .results_fd = -EBADF,
        };

        int r = set_up_loop(manager);
        if (r < 0)
                return error_set_errno(error, r, "cannot set up the event loop");

        r = set_up_engine(manager, error);
        if (r >= 0)
                r = scope == SCOPE_PRIVATE ? connect_private(manager, error)
                                           : connect_shared(manager, error);
        if (r < 0)
                return r;

        r = sd_bus_add_filter(manager->bus, NULL, on_message, manager);
        if (r >= 0)
                r = manager_bus_publish(manager);
        if (r >= 0)
                r = job_bus_publish(manager);
        if (r >= 0)
                r = sd_bus_attach_event(manager->bus, manager->event, SD_EVENT_PRIORITY_NORMAL);
        if (r < 0)
                return error_set_errno(error, r, "cannot publish the D-Bus objects");

        *ret = TAKE_PTR(manager);
        return 0;
}

int manager_run(Manager *manager, Error *error) {
        if (manager->scope != SCOPE_PRIVATE)
                (void) sd_notify(false, "READY=1");
        manager_changed(manager);

        int r = sd_event_loop(manager->event);
        if (manager->active.n > 0)
                return error_set(error, -ETIMEDOUT, "leaving %zu jobs that would not stop",
                                 manager->active.n);
        return r < 0 ? error_set_errno(error, r, "the event loop failed") : 0;
}

Manager *manager_free(Manager *manager) {
        if (!manager)
                return NULL;

        access_done(manager);
        for (size_t i = 0; i < manager->ended.n; i++)
                job_free(manager->ended.items[i]);
        array_done(&manager->ended);
        array_done(&manager->active);

        sd_bus_flush_close_unref(manager->bus);
        closer_free(manager->closer);
        sd_event_source_unref(manager->job_done);
        sd_event_source_unref(manager->idle_timer);
        sd_event_source_unref(manager->stop_timer);
        sd_event_source_unref(manager->state_changed);
        sd_event_unref(manager->event);

        ring_free(manager->engine.ring);
        pool_free(manager->engine.pool);
        sqfsd_error_done(&manager->ring_error);
        daemon_status_done(&manager->status);
        safe_close(manager->job_done_fd);
        safe_close(manager->results_fd);
        free(manager);
        return NULL;
}
