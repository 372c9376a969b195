/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* io.sqfsd1.Manager. Every method is open to every caller as far as sd-bus goes, and checks for itself. */

#include "access.h"
#include "bus.h"
#include "protocol/properties.h"
#include "protocol/protocol.h"
#include "queue.h"

static int method_submit(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        return access_authorize(userdata, call, bus_submit, error);
}

static int method_get_job(sd_bus_message *call, void *userdata, sd_bus_error *error) {
        uint64_t id;
        uint32_t uid;

        int r = sd_bus_message_read(call, "t", &id);
        if (r >= 0)
                r = access_caller(userdata, call, &uid);
        if (r < 0)
                return r;

        const Job *job = queue_find(userdata, id);
        if (!job || !access_may_see(job, uid))
                return sd_bus_error_setf(error, BUS_ERROR_NO_SUCH_JOB,
                                         "there is no job %" PRIu64 " of yours", id);
        return sd_bus_reply_method_return(call, "o", job_path(id).text);
}

static int compare_ids(const void *a, const void *b) {
        return CMP((*(Job *const *) a)->status.id, (*(Job *const *) b)->status.id);
}

static int gather_visible(const JobList *list, uint32_t uid, JobList *visible) {
        for (size_t i = 0; i < list->n; i++)
                if (access_may_see(list->items[i], uid) && array_append(visible, list->items[i]) < 0)
                        return -ENOMEM;
        return 0;
}

static int method_list_jobs(sd_bus_message *call, void *userdata, _unused_ sd_bus_error *error) {
        _cleanup_message_ sd_bus_message *reply = NULL;
        _cleanup_array_ JobList jobs = {};
        Manager *manager = userdata;
        uint32_t uid;

        int r = access_caller(manager, call, &uid);
        if (r >= 0)
                r = gather_visible(&manager->ended, uid, &jobs);
        if (r >= 0)
                r = gather_visible(&manager->active, uid, &jobs);
        if (r < 0)
                return r;
        if (jobs.n > 0)
                qsort(jobs.items, jobs.n, sizeof(Job *), compare_ids);

        r = sd_bus_message_new_method_return(call, &reply);
        if (r >= 0)
                r = sd_bus_message_open_container(reply, 'a', "a{sv}");
        for (size_t i = 0; r >= 0 && i < jobs.n; i++) {
                job_refresh(jobs.items[i]);
                r = job_status_append(reply, &jobs.items[i]->status);
        }
        if (r >= 0)
                r = sd_bus_message_close_container(reply);
        return r < 0 ? r : sd_bus_send(NULL, reply, NULL);
}

static int get_property(_unused_ sd_bus *bus,
                        _unused_ const char *path,
                        _unused_ const char *interface,
                        const char *name,
                        sd_bus_message *reply,
                        void *userdata,
                        _unused_ sd_bus_error *error) {
        Manager *manager = userdata;
        Usage usage = queue_usage(manager);

        manager->status.jobs_running = usage.running;
        manager->status.jobs_queued = usage.jobs - usage.running;
        manager->status.memory_granted = usage.memory;
        return daemon_status_append_property(reply, name, &manager->status);
}

#define WRITING_JOB(method)                                                                                 \
        SD_BUS_METHOD_WITH_ARGS(method, SD_BUS_ARGS("h", input, "h", output, "ay", name, "a{sv}", options), \
                                SD_BUS_RESULT("t", id, "o", job), method_submit,                            \
                                SD_BUS_VTABLE_UNPRIVILEGED)

static const sd_bus_vtable manager_vtable[] = {
        SD_BUS_VTABLE_START(0),
        WRITING_JOB("Pack"),
        WRITING_JOB("Unpack"),
        WRITING_JOB("Repack"),
        SD_BUS_METHOD_WITH_ARGS("Verify",
                                SD_BUS_ARGS("h", input, "a{sv}", options),
                                SD_BUS_RESULT("t", id, "o", job),
                                method_submit,
                                SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("GetJob",
                                SD_BUS_ARGS("t", id),
                                SD_BUS_RESULT("o", job),
                                method_get_job,
                                SD_BUS_VTABLE_UNPRIVILEGED),
        SD_BUS_METHOD_WITH_ARGS("ListJobs",
                                SD_BUS_NO_ARGS,
                                SD_BUS_RESULT("aa{sv}", jobs),
                                method_list_jobs,
                                SD_BUS_VTABLE_UNPRIVILEGED),
        FIXED("Version", "s"),
        FIXED("PID", "u"),
        FIXED("Workers", "u"),
        FIXED("IO", "s"),
        FIXED("IOError", "s"),
        FIXED("MemoryBudget", "t"),
        CHANGING("MemoryGranted", "t"),
        CHANGING("JobsRunning", "u"),
        CHANGING("JobsQueued", "u"),
        CHANGING("JobsDone", "t"),
        CHANGING("JobsFailed", "t"),
        CHANGING("JobsCanceled", "t"),
        FIXED("UID", "u"),
        FIXED("GID", "u"),
        FIXED("Groups", "au"),
        FIXED("Capabilities", "t"),
        FIXED("UserNamespace", "t"),
        FIXED("RootDevice", "t"),
        FIXED("RootInode", "t"),
        SD_BUS_VTABLE_END,
};

int manager_bus_publish(Manager *manager) {
        return sd_bus_add_object_vtable(manager->bus, NULL, BUS_MANAGER_PATH, BUS_MANAGER_INTERFACE,
                                        manager_vtable, manager);
}
