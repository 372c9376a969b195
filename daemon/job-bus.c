/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* io.sqfsd1.Job. To a caller who may not see a job, its object does not exist. */

#include <string.h>

#include "access.h"
#include "bus.h"
#include "protocol/properties.h"
#include "protocol/protocol.h"
#include "queue.h"

#define WAITERS_MAX 256 /* for one job */

/* A call of Wait() that has not been answered. */
typedef struct Waiter {
        Job *job;
        sd_bus_message *call;
        sd_event_source *timer;
} Waiter;

static void waiter_free(Waiter *waiter) {
        Job *job = waiter->job;

        for (size_t i = 0; i < job->waiters.n; i++)
                if (job->waiters.items[i] == waiter)
                        job->waiters.items[i] = job->waiters.items[--job->waiters.n];

        sd_bus_message_unref(waiter->call);
        sd_event_source_disable_unref(waiter->timer);
        free(waiter);
}
DEFINE_CLEANUP(Waiter *, waiter_free);

static int reply_status(Job *job, sd_bus_message *call) {
        _cleanup_message_ sd_bus_message *reply = NULL;

        job_refresh(job);
        if (job_state_has_ended(job->status.state) && access_is_client(job, call)) {
                job->collected = true;
                manager_changed(job->manager);
        }

        int r = sd_bus_message_new_method_return(call, &reply);
        if (r >= 0)
                r = job_status_append(reply, &job->status);
        return r < 0 ? r : sd_bus_send(NULL, reply, NULL);
}

static void waiter_answer(Waiter *waiter) {
        int r = reply_status(waiter->job, waiter->call);
        if (r < 0)
                (void) sd_bus_reply_method_errno(waiter->call, r, NULL);
        waiter_free(waiter);
}

static int on_wait_over(_unused_ sd_event_source *source, _unused_ uint64_t usec, void *userdata) {
        waiter_answer(userdata);
        return 0;
}

static int method_wait(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        Job *job = userdata;
        uint64_t usec;

        int r = sd_bus_message_read(call, "t", &usec);
        if (r < 0)
                return r;
        if (usec == 0 || job_state_has_ended(job->status.state))
                return reply_status(job, call);
        if (job->waiters.n >= WAITERS_MAX)
                return sd_bus_error_setf(error, BUS_ERROR_LIMIT_EXCEEDED,
                                         "%d calls already wait for this job", WAITERS_MAX);

        _cleanup_(waiter_freep) Waiter *waiter = malloc(sizeof(*waiter));
        if (!waiter)
                return -ENOMEM;
        *waiter = (Waiter){ .job = job, .call = sd_bus_message_ref(call) };

        if (usec < INT64_MAX)
                r = sd_event_add_time_relative(job->manager->event, &waiter->timer, CLOCK_MONOTONIC, usec,
                                               USEC_PER_MSEC, on_wait_over, waiter);
        if (r >= 0)
                r = array_append(&job->waiters, waiter);
        if (r < 0)
                return r;

        TAKE_PTR(waiter);
        return 1;
}

static int method_cancel(sd_bus_message *call, void *userdata, _unused_ sd_bus_error *error) {
        queue_cancel(userdata);
        return sd_bus_reply_method_return(call, NULL);
}

static int get_property(_unused_ sd_bus *bus,
                        _unused_ const char *path,
                        _unused_ const char *interface,
                        const char *name,
                        sd_bus_message *reply,
                        void *userdata,
                        _unused_ sd_bus_error *error) {
        return job_status_append_property(reply, name, &((Job *) userdata)->status);
}

static const sd_bus_vtable job_vtable[] = {
        SD_BUS_VTABLE_START(0),
        SD_BUS_METHOD_WITH_ARGS("Wait",
                                SD_BUS_ARGS("t", timeout_usec),
                                SD_BUS_RESULT("a{sv}", properties),
                                method_wait,
                                SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD("Cancel", NULL, NULL, method_cancel, SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_SIGNAL_WITH_ARGS("Finished", SD_BUS_ARGS("s", state, "s", error_name, "s", error_message), 0),
        FIXED("Id", "t"),
        FIXED("Kind", "s"),
        FIXED("UID", "u"),
        FIXED("Detached", "b"),
        FIXED("Input", "ay"),
        FIXED("Output", "ay"),
        CHANGING("State", "s"),
        CHANGING("BytesDone", "t"),
        CHANGING("BytesTotal", "t"),
        CHANGING("ElapsedUSec", "t"),
        CHANGING("Errno", "i"),
        CHANGING("ErrorName", "s"),
        CHANGING("ErrorMessage", "s"),
        CHANGING("Warnings", "a(ssst)"),
        CHANGING("Figures", "a{st}"),
        CHANGING("Details", "a(ss)"),
        SD_BUS_VTABLE_END,
};

static int find_job(sd_bus *bus,
                    const char *path,
                    _unused_ const char *interface,
                    void *userdata,
                    void **ret,
                    _unused_ sd_bus_error *error) {
        Job *job = queue_find(userdata, strtoull(strrchr(path, '/') + 1, NULL, 10));
        sd_bus_message *call = sd_bus_get_current_message(bus);
        uint32_t uid;

        if (!job || !call || strcmp(path, job_path(job->status.id).text) != 0)
                return 0;
        if (!access_is_client(job, call) &&
            (access_caller(job->manager, call, &uid) < 0 || !access_may_see(job, uid)))
                return 0;

        job_refresh(job);
        *ret = job;
        return 1;
}

int job_bus_publish(Manager *manager) {
        return sd_bus_add_fallback_vtable(manager->bus, NULL, BUS_JOB_PREFIX, BUS_JOB_INTERFACE, job_vtable,
                                          find_job, manager);
}

/* Never broadcast: the message may hold file names. */
static int signal_finished(const Job *job) {
        _cleanup_message_ sd_bus_message *signal = NULL;
        const JobStatus *status = &job->status;

        int r = sd_bus_message_new_signal(job->manager->bus, &signal, job_path(status->id).text,
                                          BUS_JOB_INTERFACE, "Finished");
        if (r >= 0 && job->manager->scope != SCOPE_PRIVATE)
                r = sd_bus_message_set_destination(signal, job->client);
        if (r >= 0)
                r = sd_bus_message_append(signal, "sss", job_state_name(status->state), status->error_name,
                                          status->error_message);
        return r < 0 ? r : sd_bus_send(NULL, signal, NULL);
}

void job_bus_announce_end(Job *job) {
        if (job->client)
                (void) signal_finished(job);
        while (job->waiters.n > 0)
                waiter_answer(job->waiters.items[0]);
}

void job_bus_forget_waiters(Job *job, const char *name) {
        for (size_t i = job->waiters.n; i-- > 0;)
                if (strcmp(access_sender(job->waiters.items[i]->call), name) == 0)
                        waiter_free(job->waiters.items[i]);
}
